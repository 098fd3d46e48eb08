"""What became of the rows of one request or file."""

from pydantic import BaseModel

LISTED_REJECTIONS = 1000
LISTED_ROWS = 10


class Rejection(BaseModel):
    row: int
    reason: str


class Notice(BaseModel):
    """Something that was changed or assumed in `count` rows, the first of which are listed."""

    message: str
    count: int = 0
    rows: list[int] = []


class Report(BaseModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    # The first rejections, and the count of them all.
    rejected: list[Rejection] = []
    n_rejected: int = 0
    warnings: list[Notice] = []

    def reject(self, row: int, reason: str) -> None:
        self.n_rejected += 1
        if len(self.rejected) < LISTED_REJECTIONS:
            self.rejected.append(Rejection(row=row, reason=reason))

    def warn(self, row: int, message: str) -> None:
        notice = next((notice for notice in self.warnings if notice.message == message), None)
        if notice is None:
            self.warnings.append(notice := Notice(message=message))
        notice.count += 1
        if len(notice.rows) < LISTED_ROWS:
            notice.rows.append(row)
