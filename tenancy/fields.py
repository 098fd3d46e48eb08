"""Model fields that Django lacks."""

import base64
import hashlib
from functools import cache
from typing import Any

import msgspec
from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.db import models


class OrderedJSONField(models.Field):
    """JSON kept as text. Unlike jsonb it keeps the order of keys, which people read traces by."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else msgspec.json.decode(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()


@cache
def cipher(keys: tuple[str, ...]) -> MultiFernet:
    return MultiFernet(
        [Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest())) for key in keys]
    )


class EncryptedTextField(models.TextField):
    """Text encrypted with the first of `ENCRYPTION_KEYS` and read with any. A wrong key raises."""

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return cipher(tuple(settings.ENCRYPTION_KEYS)).decrypt(value).decode() if value else value

    def get_prep_value(self, value: Any) -> str | None:
        return cipher(tuple(settings.ENCRYPTION_KEYS)).encrypt(value.encode()).decode() if value else value
