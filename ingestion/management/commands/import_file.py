from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from ingestion.imports.importer import import_path
from ingestion.imports.mapping import FieldMapping
from ingestion.imports.printing import print_reports
from ingestion.readers.files import FORMATS_IN_WORDS
from tenancy.blocks import parse
from tenancy.commands import ProjectCommand


def _pair(text: str) -> tuple[str, str]:
    column, _, target = text.rpartition("=")
    if not column or not target:
        raise ArgumentTypeError(f"{text!r} should be a column, = and a name")
    return column, target


def _answers(pairs: list[tuple[str, str]], who: str) -> list[dict[str, str]]:
    split = [(column, *target.partition(":")) for column, target in pairs]
    return [{"column": column, "scheme": scheme, who: name} for column, scheme, _, name in split]


class Command(ProjectCommand):
    help = f"Import items, labels and verdicts from {FORMATS_IN_WORDS}. Safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", type=Path, metavar="FILE")
        super().add_arguments(parser)
        add("--id", dest="id_column", default="", help="The id's column, if it is not the project's id key.")
        add("--make-ids", action="store_true", help="Derive each id from the row's content.")
        repeated: dict[str, Any] = {"action": "append", "default": []}
        add(
            "--rename",
            type=_pair,
            metavar="COLUMN=FIELD",
            help="Store a column as another field.",
            **repeated,
        )
        add("--drop", metavar="COLUMN", help="Leave a column out.", **repeated)
        add("--label", type=_pair, metavar="COLUMN=SCHEME[:ANNOTATOR]", help="People's answers.", **repeated)
        add("--annotator-column", default="", help="The column that names who made each row's labels.")
        add("--saw-verdict", action="store_true", help="The annotators could see a judge's verdict.")
        add("--verdict", type=_pair, metavar="COLUMN=SCHEME[:JUDGE]", help="A judge's answers.", **repeated)
        add("--confidence-column", default="", help="The confidence of the one --verdict.")
        add("--reasoning-column", default="", help="The reasoning of the one --verdict.")
        add("--encoding", default="", help="For text that is not UTF-8, such as cp1252.")
        add("--sheet", default="", help="The workbook's sheet.")

    def handle(self, *args: Any, **options: Any) -> None:
        details = {key: options[key] for key in ("confidence_column", "reasoning_column")}
        fields = {key: options[key] for key in FieldMapping.model_fields if key in options} | {
            "rename": dict(options["rename"]),
            "labels": _answers(options["label"], "annotator"),
            "verdicts": [verdict | details for verdict in _answers(options["verdict"], "judge")],
        }
        mapping = parse(FieldMapping, fields, what="The command")
        with self.open_project(options) as project:
            print_reports(
                self.stdout, ((path, import_path(project, path, mapping)) for path in options["files"])
            )
