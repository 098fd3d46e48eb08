from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from calibration.estimates.api import read_query
from calibration.estimates.check import ThresholdCheck, check_threshold
from tenancy.commands import ProjectCommand

EXIT_CODES = {"failed": 1, "inconclusive": 3}


class Command(ProjectCommand):
    help = "Check a production figure against a threshold. Exits with 1 if missed, 3 if undecided."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        for name, field in ThresholdCheck.model_fields.items():
            parser.add_argument(
                f"--{name.replace('_', '-')}", help=(field.description or "").replace("%", "%%")
            )

    def handle(self, *args: Any, **options: Any) -> None:
        check = read_query(ThresholdCheck, {name: options[name] for name in ThresholdCheck.model_fields})
        with self.open_project(options) as project:
            outcome = check_threshold(project, check)
        line = f"{outcome.result.capitalize()}. {outcome.message}"
        if not outcome.passed:
            raise CommandError(line, returncode=EXIT_CODES[outcome.result])
        self.stdout.write(line)
