import json

import pytest
from django.db import connection

from ingestion.projects.apply import apply_project_text
from judging.models import Connection
from tenancy.models import Activity, Secret
from tenancy.secret_store import UnsetVariable, expand

VALUE = "sk-never-to-be-seen"
ADD = "/admin/tenancy/secret/add/"


@pytest.fixture
def secret(project, person):
    fields = {
        "organisation": project.organisation_id,
        "name": "KEY",
        "value": VALUE,
        "address": "Models.example/v1",
    }
    assert person().client.post(ADD, fields).status_code == 302
    return Secret.objects.get()


def test_a_secret_is_encrypted_and_on_no_page(secret, person):
    with connection.cursor() as cursor:
        cursor.execute("SELECT value FROM tenancy_secret")
        assert VALUE not in cursor.fetchone()[0]
    client, base = person("owner").client, "/admin/tenancy/secret/"
    for path in ("", f"{secret.pk}/change/", f"{secret.pk}/history/", f"{secret.pk}/delete/"):
        reply = client.get(base + path, follow=True)
        assert (reply.status_code, VALUE in reply.text) == (200, False)
    assert client.get(base, {"value__startswith": "g"}).status_code == 400


def test_a_secret_needs_its_address_and_cannot_be_pointed_elsewhere_without_its_value(
    project, secret, person
):
    client = person().client
    client.post(ADD, {"organisation": project.organisation_id, "name": "OTHER", "value": VALUE})
    client.post(f"/admin/tenancy/secret/{secret.pk}/change/", {"name": "KEY", "address": "elsewhere.example"})
    assert list(Secret.objects.values_list("name", "address")) == [("KEY", "https://models.example")]
    client.post(
        f"/admin/tenancy/secret/{secret.pk}/change/",
        {"name": "KEY", "value": "new", "address": "new.example"},
    )
    assert Secret.objects.values_list("value", "address").get() == ("new", "https://new.example")


def test_a_secret_goes_only_to_its_address(project, secret):
    assert expand("${KEY}", project.organisation, {}, "https://models.example:443/v2") == VALUE
    for sent_to in (
        "",
        None,
        "http://models.example",
        "https://models.example.org",
        "https://models.example:8443",
    ):
        with pytest.raises(UnsetVariable, match="sent only to"):
            expand("https://elsewhere.example/${KEY}", project.organisation, {}, sent_to)


def test_a_tenants_file_reaches_its_own_secrets_and_not_the_environment(
    project, secret, make_project, monkeypatch
):
    monkeypatch.setenv("SERVER_KEY", "from the server")
    Secret.objects.create(organisation=make_project(org="other").organisation, name="THEIRS", value="theirs")

    def key_for(url, reference):
        model = {"model": "m", "base_url": url, "api_key": reference}
        text = json.dumps({"ai_support": {"enabled": True, "ai_config": model}})
        apply_project_text(project, text, actor=None)
        return Connection.objects.get(base_url=url).api_key

    assert key_for("https://models.example/v1", "${KEY}") == VALUE
    for reference in ("${KEY}", "${SERVER_KEY}", "${THEIRS}", ""):
        assert key_for("https://elsewhere.example/v1", reference) == ""
    assert VALUE not in str(project.config)


def test_a_secret_cannot_be_read_back_from_a_sources_address(project, secret, person):
    source = {"api_url": "https://models.example/${KEY}", "public_key": "pk", "secret_key": "sk"}
    text = json.dumps({"trace_ingestion": {"enabled": True, "sources": [source]}})
    warnings = apply_project_text(project, text, actor=person().member)
    assert any("never shown" in warning for warning in warnings)
    assert not Activity.objects.filter(summary__contains=VALUE).exists()
