import json
import re

import pytest
from allauth.account.models import EmailAddress
from allauth.account.utils import filter_users_by_email
from django.test import Client

from tenancy.keys import create_key
from tenancy.models import Activity, AllowedAddress, User
from tests.conftest import OUTCOME, PASSWORD

ACCOUNTS, ADDRESSES = "/admin/tenancy/user/", "/admin/tenancy/allowedaddress/"


@pytest.fixture
def operator(person):
    someone = person("owner")
    User.objects.filter(pk=someone.user.pk).update(is_superuser=True)
    return someone


def test_the_operator_adds_an_account(operator):
    assert 'name="password1"' in operator.client.get(f"{ACCOUNTS}add/").text
    fields = {"username": "annotator-9", "password1": PASSWORD, "password2": PASSWORD}
    assert operator.client.post(f"{ACCOUNTS}add/", fields).status_code == 302
    assert User.objects.get(username="annotator-9").check_password(PASSWORD)


def test_the_operator_cannot_lock_themselves_out(operator):
    reply = operator.client.post(f"{ACCOUNTS}{operator.user.pk}/change/", {"username": "renamed"})
    assert reply.status_code == 302
    assert User.objects.filter(username="renamed", is_active=True, is_superuser=True).exists()


def test_a_replaced_email_address_no_longer_finds_the_account(operator, person):
    user = person().user
    EmailAddress.objects.create(user=user, email="old@example.com", primary=True)
    fields = {"username": user.username, "email": "new@example.com", "is_active": "on"}
    operator.client.post(f"{ACCOUNTS}{user.pk}/change/", fields)
    assert [filter_users_by_email(f"{name}@example.com") for name in ("old", "new")] == [[], [user]]


def test_an_inactive_accounts_invitations_admit_nobody(project, person):
    manager = person()
    page = manager.client.post(project.url("people"), {"invite": "1", "role": "manager"}).text
    link = re.search(r"/invitation/[\w-]+/", page)[0]
    assert Client().get(link).status_code == 200
    User.objects.filter(pk=manager.user.pk).update(is_active=False)
    assert Client().get(link).status_code == 404


def test_an_allowed_address_is_stored_as_requests_spell_it(project, operator):
    def add(host, port=8251):
        fields = {"organisation": project.organisation_id, "host": host, "port": port}
        return operator.client.post(f"{ADDRESSES}add/", fields).status_code

    assert [add("LocalHost"), add("[::1]")] == [302, 302]
    refused = [add("LOCALHOST"), add("http://localhost/"), add("localhost:8251"), add("localhost", 99_999)]
    assert refused == [200] * 4
    assert set(AllowedAddress.objects.values_list("host", flat=True)) == {"localhost", "::1"}
    operator.client.post(f"{ADDRESSES}{AllowedAddress.objects.get(host='::1').pk}/delete/", {"post": "yes"})
    assert Activity.objects.filter(action="address.removed").count() == 1


def test_the_operators_key_allows_no_private_address(project, operator):
    # Saving a hand-off calls nothing.
    text = "annotation_schemes: [{annotation_type: radio, name: a, labels: [b, c]}]\n"
    body = {"text": text + "handoff: {webhook_url: 'http://127.0.0.1:8251/'}"}
    _, token = create_key(project, "manager", member=operator.member)
    for client, allowed in ((Client(headers={"X-API-Key": token}), 0), (operator.client, 1)):
        reply = client.put(project.url("api-project-file"), body, content_type="application/json")
        assert (reply.status_code, AllowedAddress.objects.count()) == (200, allowed)


def test_home_leads_only_the_operator_to_accounts(operator, person):
    assert [ACCOUNTS in each.client.get("/").text for each in (operator, person())] == [True, False]


def test_a_finished_password_reset_leads_to_the_login(db):
    assert 'href="/accounts/login/"' in Client().get("/accounts/password/reset/key/done/").text


def paste(client, project, port, **options):
    """Saving a model calls nothing."""
    model = {"model": "m", "base_url": f"http://127.0.0.1:{port}/v1", **options}
    study = {"models": [model | {"base_url": f"http://127.0.0.1:{port + 1}/v1"}]}
    config = {"annotation_schemes": [OUTCOME], "ai_support": {"ai_config": model}, "judge_calibration": study}
    reply = client.put(project.url("api-project-file"), {"text": json.dumps(config)}, "application/json")
    assert reply.status_code == 200
    return reply.text, set(AllowedAddress.objects.values_list("port", flat=True))


def test_the_operators_pasted_file_allows_its_models_addresses(project, operator):
    assert paste(operator.client, project, 8451)[1] == {8451, 8452}


def test_saving_a_file_does_not_vouch_for_an_address_that_a_tenant_entered(project, operator, person):
    assert paste(person().client, project, 8451)[1] == set()
    page, allowed = paste(operator.client, project, 8451)
    assert allowed == set() and "does not allow it" in page
    assert paste(operator.client, project, 8451, api_key="typed by the operator")[1] == {8451, 8452}
