"""The base of the operator's commands."""

from argparse import ArgumentParser
from contextlib import AbstractContextManager
from typing import Any

from django.core.management import BaseCommand, CommandError

from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.scopes import unsafe_open_project


class OperatorCommand(BaseCommand):
    """Reports a refusal as an error rather than a traceback."""

    requires_system_checks: Any = []

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refused as refusal:
            raise CommandError(str(refusal)) from None


class ProjectCommand(OperatorCommand):
    """Takes --org and --project."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--org", required=True, help="The organisation's short name.")
        parser.add_argument("--project", required=True, help="The project's short name.")

    @staticmethod
    def open_project(options: dict[str, Any]) -> AbstractContextManager[Project]:
        return unsafe_open_project(organisation__slug=options["org"], slug=options["project"])
