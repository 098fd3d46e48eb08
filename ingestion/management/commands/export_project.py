import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.http import QueryDict

from annotation.filters import filter_names
from ingestion.exports.export import start_export
from ingestion.exports.layouts import LAYOUTS
from ingestion.exports.writers import FORMATS
from tenancy.access import Access
from tenancy.api import check_parameters
from tenancy.commands import ProjectCommand
from tenancy.errors import Refused
from tenancy.models import Member
from tenancy.roles import Role


class Command(ProjectCommand):
    help = "Write a project's items with their labels, gold and verdicts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--output", "-o", type=Path, help="A file to write. Standard output unless given.")
        add("--format", choices=list(FORMATS), help="From the output's suffix unless given, or else jsonl.")
        add("--layout", choices=list(LAYOUTS), help="What each row stands for. Items unless given.")
        add("--no-verdicts", action="store_true", help="Leave out verdicts, signals and priorities.")
        names = ", ".join(filter_names())
        add("--where", action="append", default=[], metavar="FILTER=VALUE", help=f"One of {names}.")

    def handle(self, *args: Any, **options: Any) -> None:
        output: Path | None = options["output"]
        params = QueryDict(mutable=True)
        for name, _, value in (each.partition("=") for each in options["where"]):
            if not value.strip():
                raise Refused(f"--where takes FILTER=VALUE, and the filters are {', '.join(filter_names())}.")
            params.appendlist(name, value)
        check_parameters(params, filter_names())
        params["format"] = options["format"] or (output.suffix.removeprefix(".") if output else "")
        params["layout"] = options["layout"] or ""
        params["with_verdicts"] = str(not options["no_verdicts"])
        with self.open_project(options) as project:
            export = start_export(Access(project, Member(name="operator"), Role.OWNER), params)
        if output is None:
            sys.stdout.buffer.writelines(export.content)
            return
        try:
            with output.open("wb") as file:
                file.writelines(export.content)
        except OSError as error:
            raise Refused(f"{output} cannot be written: {error.strerror}.") from None
