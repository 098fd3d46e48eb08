"""What became of the rows of one request or file."""

from bisect import insort
from collections.abc import Iterable, Iterator
from operator import attrgetter

from pydantic import BaseModel

from ingestion.rows import Row

LISTED_REJECTIONS = 1000
LISTED_ROWS = 10
LISTED_WARNINGS = 100
_UNLISTED = "There are more warnings, which are not listed."


class Rejection(BaseModel):
    row: int
    reason: str


class Notice(BaseModel):
    """Something that was changed or assumed in `count` rows, the first of which are listed; or of a file."""

    message: str
    count: int = 0
    rows: list[int] = []

    def __str__(self) -> str:
        if not self.rows:
            return self.message
        more = f" and {self.count - len(self.rows):,} more" if self.count > len(self.rows) else ""
        return (
            f"{'Row' if self.count == 1 else 'Rows'} {', '.join(map(str, self.rows))}{more}: {self.message}"
        )


class Report(BaseModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    # The first rejections, and the count of them all.
    rejected: list[Rejection] = []
    n_rejected: int = 0
    warnings: list[Notice] = []

    @property
    def accepted(self) -> int:
        return self.created + self.updated + self.unchanged

    def count(self, created: int = 0, updated: int = 0, unchanged: int = 0) -> None:
        self.created += created
        self.updated += updated
        self.unchanged += unchanged

    def readable(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows that could be read. The others, and any repairs, are noted."""
        for row in rows:
            if row.problem:
                self.reject(row.number, row.problem)
                continue
            for repair in row.repairs:
                self.warn(row.number, repair)
            for note in row.file_notes:
                self.warnings.append(Notice(message=note))
            yield row

    def reject(self, row: int, reason: str) -> None:
        self.n_rejected += 1
        if len(self.rejected) < LISTED_REJECTIONS:
            insort(self.rejected, Rejection(row=row, reason=reason), key=attrgetter("row"))

    def lines(self, noun: str) -> Iterator[str]:
        """The report as a command prints it."""
        counts = f"{self.created:,} new, {self.updated:,} updated, {self.unchanged:,} unchanged"
        yield f"{noun}: {counts}, {self.n_rejected:,} rejected"
        for rejection in self.rejected:
            yield f"  Row {rejection.row}: {rejection.reason}"
        if unlisted := self.n_rejected - len(self.rejected):
            yield f"  And {unlisted:,} more."
        for notice in self.warnings:
            yield f"  Warning: {notice}"

    def warn(self, row: int, message: str) -> None:
        notice = next((notice for notice in self.warnings if notice.message == message), None)
        if notice is None:
            if len(self.warnings) >= LISTED_WARNINGS and message != _UNLISTED:
                self.warn(row, _UNLISTED)
                return
            self.warnings.append(notice := Notice(message=message))
        notice.count += 1
        if len(notice.rows) < LISTED_ROWS:
            notice.rows.append(row)
