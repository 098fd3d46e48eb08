"""Encrypts every stored secret with a new key."""

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django_scopes import scopes_disabled

from config import health
from config.home import SECRETS_FILE, new_secret, read_secrets, write_private
from tenancy.accounts.adapters import encrypt_second_factors_again
from tenancy.errors import Refused
from tenancy.fields import EncryptedTextField
from tenancy.sql import fetch

_OTHER_CLIENTS = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'assay' AND pid <> pg_backend_pid()
"""


def replace_home_key() -> int:
    """Generates a key, moves every secret to it, and forgets the old ones. Safe to interrupt and repeat."""
    if health.all_parts()["worker"] or fetch(_OTHER_CLIENTS):
        raise Refused("Stop Assay first: its running processes would not know the new key.")
    key = new_secret()
    _keep_keys([key, *settings.ENCRYPTION_KEYS])
    count = encrypt_again()
    _keep_keys([key])
    return count


def _keep_keys(keys: list[str]) -> None:
    home = settings.ASSAY_HOME
    write_private(home / SECRETS_FILE, {**read_secrets(home), "encryption_keys": keys})
    settings.ENCRYPTION_KEYS = keys


@transaction.atomic
def encrypt_again() -> int:
    """Reads each secret with any of the keys and writes it with the first."""
    count = 0
    with scopes_disabled():
        for model in apps.get_models():
            rows = model._base_manager
            for field in model._meta.local_concrete_fields:
                if isinstance(field, EncryptedTextField):
                    for pk, value in rows.select_for_update(no_key=True).values_list("pk", field.name):
                        if value:
                            count += rows.filter(pk=pk).update(**{field.name: value})
    return count + encrypt_second_factors_again()
