from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from config.backups import back_up
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Write everything to one new file. Assay can stay in use meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="For example, assay-backup.zip.")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            back_up(file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        keys = (
            "It holds the keys to the stored secrets, so keep it private."
            if settings.KEYS_ARE_IN_HOME
            else "Restoring it needs today's ASSAY_ENCRYPTION_KEYS, which it does not hold."
        )
        self.stdout.write(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB). {keys}")
