"""Where Assay departs from allauth's defaults: closed sign-up, and encrypted second factors."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.http import HttpRequest

from tenancy.fields import cipher
from tenancy.teams.invitations import invitation_in_session

# Each only repeats what the next page shows.
_UNSAID = ("account/messages/logged_in.txt", "account/messages/logged_out.txt")


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return settings.SIGN_UP == "open" or invitation_in_session(request) is not None

    def add_message(
        self, request: HttpRequest, level: int, template: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        if template not in _UNSAID:
            super().add_message(request, level, template, *args, **kwargs)


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return settings.SIGN_UP == "sso" or super().is_open_for_signup(request, sociallogin)


class SecondFactorAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return cipher(tuple(settings.ENCRYPTION_KEYS)).encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return cipher(tuple(settings.ENCRYPTION_KEYS)).decrypt(encrypted_text).decode()


def encrypt_second_factors_again() -> int:
    """For a change of key. allauth keeps a TOTP secret and the recovery codes' seed inside JSON."""
    adapter, authenticators = SecondFactorAdapter(), list(Authenticator.objects.select_for_update())
    for authenticator in authenticators:
        for name in authenticator.data.keys() & {"secret", "seed"}:
            authenticator.data[name] = adapter.encrypt(adapter.decrypt(authenticator.data[name]))
        authenticator.save(update_fields=["data"])
    return len(authenticators)
