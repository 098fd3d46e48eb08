"""Pages of a long list, without counting all of it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Max, Min, Model, QuerySet
from django.http import HttpRequest

from tenancy.api import whole_number

Row = TypeVar("Row", bound=Model)

ROWS_PER_PAGE = 50
MAX_PAGE = 10_000_000
SPANS = (20_000, 150_000)


@dataclass(frozen=True)
class Slice(Generic[Row]):
    """Has what `components/pager.html` reads of Django's Page."""

    rows: list[Row]
    number: int
    size: int
    has_next: bool

    @property
    def has_previous(self) -> bool:
        return self.number > 1

    @property
    def previous_page_number(self) -> int:
        return self.number - 1

    @property
    def next_page_number(self) -> int:
        return self.number + 1

    @property
    def skipped(self) -> int:
        return (self.number - 1) * self.size


def _page_number(request: HttpRequest) -> int:
    return whole_number(request, "page", 1, least=1, most=MAX_PAGE)


def newest_part(request: HttpRequest, rows: QuerySet[Row]) -> QuerySet[Row]:
    """Only the newest of `rows`, if those fill the page.

    PostgreSQL takes a search to be rare, and would read and sort a whole project to list a common one.
    """
    ends = rows.model._default_manager.aggregate(first=Min("pk"), last=Max("pk"))
    for span in SPANS:
        if ends["last"] and ends["last"] - span > ends["first"]:
            newest = rows.filter(pk__gt=ends["last"] - span)
            if newest[_page_number(request) * ROWS_PER_PAGE :].exists():
                return newest
    return rows


def slice_of(
    request: HttpRequest, rows: QuerySet[Row], size: int = ROWS_PER_PAGE, *, indexed: bool = False
) -> Slice[Row]:
    """`indexed` says that an index holds just these rows in this order, so that none is stepped over."""
    number = _page_number(request)
    if indexed and number == 1:
        first = list(rows[: size + 1])
        return Slice(first[:size], number, size, len(first) > size)
    # Stepping over ids alone is an index scan; stepping over whole rows is not.
    ids = list(rows.values_list("pk", flat=True)[(number - 1) * size : number * size + 1])
    found = rows.model._default_manager.in_bulk(ids[:size])
    return Slice([found[pk] for pk in ids[:size] if pk in found], number, size, len(ids) > size)
