"""What the commands say of the files that they have imported."""

from collections.abc import Iterable
from pathlib import Path

from django.core.management.base import OutputWrapper

from ingestion.imports.importer import FileReport
from tenancy.errors import Refused


def print_reports(out: OutputWrapper, reports: Iterable[tuple[Path, FileReport]]) -> None:
    """A file with nothing but bad rows is an error, once the others have had their turn."""
    failed = []
    for path, report in reports:
        out.write(str(path))
        for line in report.lines():
            out.write(f"  {line}")
        if report.nothing_fitted:
            first = next(each for _, part in report.parts() for each in part.rejected)
            failed.append(f"Nothing in {path.name} was imported. Row {first.row}: {first.reason}")
    if failed:
        raise Refused("\n".join(failed))
