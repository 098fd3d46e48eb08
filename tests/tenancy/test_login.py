import re
import runpy
import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.test import Client

from config.rotation import encrypt_again
from tenancy.access import access_of
from tenancy.models import User
from tests.conftest import PASSWORD
from tests.fakes import oidc


def log_in_as(name, password=PASSWORD):
    client = Client(headers={"Accept": "text/html"})
    return client, client.post("/accounts/login/", {"login": name, "password": password})


def is_in(client):
    return client.get("/").status_code == 200


def test_guessing_is_throttled_even_with_the_right_password_in_the_end(person):
    name = person().user.username
    assert is_in(log_in_as(f"{name}@example.com")[0])
    for _ in range(5):
        log_in_as(name, "a guess")
    client, reply = log_in_as(name)
    assert ("Too many failed login attempts" in reply.text, is_in(client)) == (True, False)


def test_the_admin_has_no_login_of_its_own(person):
    client = Client(headers={"Accept": "text/html"})
    client.post("/admin/login/", {"username": person().user.username, "password": PASSWORD})
    assert not is_in(client)


def test_a_password_is_reset_by_email(person, settings, mailoutbox):
    settings.EMAIL_CONFIGURED = True
    user, client = person().user, Client()
    client.post("/accounts/password/reset/", {"email": user.email})
    form = client.get(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[0].body)[0]).url
    client.post(form, {"password1": "another long password", "password2": "another long password"})
    assert (
        is_in(log_in_as(user.username)[0]),
        is_in(log_in_as(user.username, "another long password")[0]),
    ) == (False, True)


def test_a_second_factor_is_asked_for_stored_encrypted_and_outlives_a_new_key(person, settings):
    name = person().user.username
    client, _ = log_in_as(name)
    client.post(client.get("/accounts/2fa/totp/activate/").url, {"password": PASSWORD})
    secret = client.get("/accounts/2fa/totp/activate/").context["form"].secret

    def code(step):
        return {"code": format_hotp_value(hotp_value(secret, int(time.time()) // 30 + step))}

    client.post("/accounts/2fa/totp/activate/", code(0))
    assert secret not in str(Authenticator.objects.get(type="totp").data)
    settings.ENCRYPTION_KEYS = ["the new key", *settings.ENCRYPTION_KEYS]
    encrypt_again()
    settings.ENCRYPTION_KEYS = ["the new key"]
    client, reply = log_in_as(name)
    client.post(reply.url, {"code": "000000"})
    assert not is_in(client)
    client.post(reply.url, code(1))
    assert is_in(client)
    assert len(Authenticator.objects.get(type="recovery_codes").wrap().get_unused_codes()) == 10


@pytest.fixture
def provider(settings):
    with oidc.FakeProvider() as provider:
        environ = {
            "ASSAY_OIDC_URL": provider.url,
            "ASSAY_OIDC_CLIENT_ID": oidc.CLIENT_ID,
            "ASSAY_OIDC_CLIENT_SECRET": oidc.CLIENT_SECRET,
        }
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environ.items():
                patch.setenv(name, value)
            settings.SOCIALACCOUNT_PROVIDERS = runpy.run_module("config.settings.accounts")[
                "SOCIALACCOUNT_PROVIDERS"
            ]
        yield provider


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_single_sign_on_admits_the_invited_and_takes_over_no_account(project, person, provider, tab):
    manager = person()

    def sign_on(path):
        tab.context.clear_cookies()
        tab.goto(path)
        tab.get_by_role("button", name="Continue with single sign-on").click()

    provider.claims, invited = provider.claims | {"sub": "2", "email": manager.user.email}, provider.claims
    sign_on("/accounts/login/")
    tab.get_by_text("Accounts are by invitation").wait_for()
    provider.claims = invited
    sign_on(
        manager.api.post(project.url("api-invitations"), {"role": "annotator"})
        .json()["link"]
        .partition("testserver")[2]
    )
    tab.get_by_role("heading", name="Your projects").wait_for()
    assert access_of(User.objects.get(username="sso-user"), "acme", "agent").role == "annotator"
    sign_on("/accounts/login/")
    tab.get_by_role("link", name="Review").wait_for()
