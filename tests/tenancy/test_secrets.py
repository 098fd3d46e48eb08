import json

import pytest
from django.db import connection

from calibration.handoff.models import Handoff
from ingestion.langfuse.models import LangfuseSource
from ingestion.projects.apply import apply_project_text
from judging.models import Connection
from tenancy.keys import digest_of
from tenancy.models import Activity, ApiKey, Secret
from tenancy.scopes import project_scope
from tenancy.secret_store import UnsetVariable, expand
from tests.conftest import OUTCOME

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


def change(client, secret, value, address="https://models.example"):
    fields = {"value": value, "address": address, "shown": not address}
    reply = client.post(f"/admin/tenancy/secret/{secret.pk}/change/", fields, follow=True)
    assert reply.redirect_chain
    return reply.text


def test_a_changed_secret_takes_effect_wherever_it_is_used(project, secret, person):
    shown = Secret.objects.create(organisation=project.organisation, name="SHOWN", value="a" * 20)
    source = {"api_url": "https://models.example", "public_key": "${SHOWN}", "secret_key": "${KEY}"}
    model = {"model": "m", "base_url": "https://models.example/v1", "api_key": "${KEY}"}
    config = {
        "annotation_schemes": [OUTCOME],
        "ai_support": {"ai_config": model},
        "trace_ingestion": {"sources": [source], "api_key": "${SHOWN}"},
        "handoff": {"webhook_url": "https://models.example/hook/${KEY}"},
    }
    apply_project_text(project, json.dumps(config), actor=None)
    LangfuseSource.objects.update(keys_refused=True, wake_at=None)
    client = person().client
    assert "agent: the model key" in change(client, secret, "sk-new")
    change(client, shown, "b" * 20, address="")

    source = LangfuseSource.objects.get()
    assert (Connection.objects.get().api_key, source.secret_key) == ("sk-new", "sk-new")
    assert (source.settings.public_key, source.keys_refused) == ("b" * 20, False)
    assert Handoff.objects.get().webhook_url == "https://models.example/hook/sk-new"
    assert ApiKey.objects.get(revoked_at=None).digest == digest_of("b" * 20)


def test_a_changed_secret_reaches_no_other_key_address_or_organisation(project, secret, person, make_project):
    def connect(project, url, key):
        support = {"ai_config": {"model": "m", "base_url": url, "api_key": key}}
        with project_scope(project):
            apply_project_text(project, json.dumps({"ai_support": support}), actor=None)
            return Connection.objects.get(base_url=url)

    untouched = [
        connect(project, "https://models.example/v1", "a key of its own"),
        connect(project, "https://elsewhere.example/v1", VALUE),
        connect(make_project(org="other"), "https://models.example/v1", VALUE),
    ]
    change(person().client, secret, "sk-new")
    for each in untouched:
        each.refresh_from_db()
    assert [each.api_key for each in untouched] == ["a key of its own", VALUE, VALUE]


def test_a_value_that_cannot_be_used_changes_nothing(project, secret, person):
    model = {"model": "m", "base_url": "https://models.example/v1", "api_key": "${KEY}"}
    apply_project_text(project, json.dumps({"ai_support": {"ai_config": model}}), actor=None)
    assert "character that no key has" in change(person().client, secret, "sk-n\u2026w")
    assert Connection.objects.get().api_key == VALUE


def test_changing_one_of_two_secrets_with_the_same_value_leaves_the_others_copies(project, secret, person):
    twin = Secret.objects.create(
        organisation=project.organisation, name="TRIAL_KEY", value=VALUE, address=secret.address
    )
    model = {"model": "m", "base_url": "https://models.example/v1", "api_key": "${KEY}"}
    apply_project_text(project, json.dumps({"ai_support": {"ai_config": model}}), actor=None)
    said = change(person().client, twin, "sk-for-trials")
    assert Connection.objects.get().api_key == VALUE and "KEY has the same value" in said
