from typing import Any

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.core.management import CommandError

from config.rotation import encrypt_again, replace_home_key
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Encrypt the stored secrets with a new key."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            self.stdout.write(self.rotate())
        except InvalidToken:
            raise CommandError(
                "A stored secret opens with none of the keys. No secret was changed."
            ) from None

    def rotate(self) -> str:
        if settings.KEYS_ARE_IN_HOME:
            return f"Secrets encrypted with a new key: {replace_home_key()}. The old key is gone."
        if len(settings.ENCRYPTION_KEYS) < 2:
            raise CommandError("Set ASSAY_ENCRYPTION_KEYS to NEW,OLD and restart Assay, then run this again.")
        return f"Secrets encrypted with the first key: {encrypt_again()}. You can now remove the others."
