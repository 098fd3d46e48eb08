"""The operator's account, which the first `up` makes."""

import json
import secrets
from pathlib import Path

from django.db import transaction

from config.home import write_private
from tenancy.models import User

USERNAME = "admin"
FILE = "first-login.json"


def first_login(home: Path) -> tuple[User, str] | None:
    """The generated account and its password, for as long as that password is the account's own."""
    path = home / FILE
    if not User.objects.filter(is_superuser=True).exists() and not User.objects.filter(username=USERNAME):
        password = "-".join(secrets.token_hex(3) for _ in range(4))
        with transaction.atomic():
            user = User.objects.create_superuser(USERNAME, password=password)
            write_private(path, {"password": password, "hash": user.password})
    if not path.exists():
        return None
    saved = json.loads(path.read_text())
    if unchanged := User.objects.filter(username=USERNAME, password=saved["hash"]).first():
        return unchanged, saved["password"]
    path.unlink()
    return None
