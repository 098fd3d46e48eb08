import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation import extensions
from ingestion.exports.export import start_export
from ingestion.exports.layouts import LAYOUTS
from ingestion.exports.writers import FORMATS
from tenancy.access import Access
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
        names = ", ".join(each.param for each in extensions.item_filters)
        add("--where", action="append", default=[], metavar="FILTER=VALUE", help=f"One of {names}.")

    def handle(self, *args: Any, **options: Any) -> None:
        output: Path | None = options["output"]
        params = dict(each.partition("=")[::2] for each in options["where"])
        known = [each.param for each in extensions.item_filters]
        for name, value in params.items():
            if name not in known or not value:
                raise Refused(f"--where takes FILTER=VALUE, and the filters are {', '.join(known)}.")
        params |= {
            "format": options["format"] or (output.suffix.removeprefix(".") if output else ""),
            "layout": options["layout"],
            "with_verdicts": str(not options["no_verdicts"]),
        }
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
