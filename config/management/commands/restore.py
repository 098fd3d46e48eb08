from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from config.backups import restore
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Load a backup into an empty ASSAY_HOME or an empty database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A file that `backup` wrote.")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            restore(file)
        except OSError as error:
            raise CommandError(f"Cannot restore {file}: {error.strerror}.") from None
        self.stdout.write(f"Restored {file}. Unfinished runs and polling carry on when Assay starts.")
