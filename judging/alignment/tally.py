"""A version's verdicts counted against gold. Every figure in the report is read from these counts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from annotation.schemes import Scheme
from stats.classification import accuracy, cohen_kappa
from stats.confusion import Confusion
from stats.figure import Figure


class Cell(NamedTuple):
    """Items that are alike in everything that a figure depends on."""

    gold: Any
    blind_gold: Any
    # None is an abstention.
    judged: Any
    audit_member: bool
    items: int
    # The mean within a band of one percentage point. None when the judge stated none.
    confidence: float | None
    # Of the text that the judge read: how many lengths are known, their sum, and the sum of their squares.
    measured: int
    lengths: float
    squared_lengths: float


@dataclass(frozen=True)
class Agreement:
    kappa: Figure
    rate: Figure

    @classmethod
    def of(cls, table: Confusion) -> "Agreement":
        return cls(cohen_kappa(table), accuracy(table))

    @property
    def n(self) -> int:
        return self.rate.n


@dataclass(frozen=True)
class Tally:
    scheme: Scheme
    cells: list[Cell]
    # On any item, with or without gold.
    predictions: int = 0
    # Items with gold whose verdict was given before a resend changed what they display. They are in no cell.
    on_earlier_text: int = 0
    # Set when this is an earlier count, because there was too much to count during the request.
    counted_at: datetime | None = None

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        return self.scheme.categories or ()

    @cached_property
    def answered(self) -> list[Cell]:
        """Without abstentions, and without labels that have since been removed from the scheme."""
        known = set(self.labels)
        return [cell for cell in self.cells if cell.gold in known and cell.judged in known]

    @cached_property
    def table(self) -> Confusion:
        return self._table(self.answered, lambda cell: cell.gold)

    @cached_property
    def overall(self) -> Agreement:
        return Agreement.of(self.table)

    @cached_property
    def blind(self) -> Agreement:
        """Against what people said before they saw any verdict, even where it was corrected later."""
        cells = [cell for cell in self.answered if cell.blind_gold in self.labels]
        return Agreement.of(self._table(cells, lambda cell: cell.blind_gold))

    @cached_property
    def assisted(self) -> Agreement:
        """Against gold that a label made in sight of a verdict decided."""
        cells = [cell for cell in self.answered if cell.gold != cell.blind_gold]
        return Agreement.of(self._table(cells, lambda cell: cell.gold))

    @property
    def judged(self) -> int:
        return items_in(self.cells)

    @property
    def abstentions(self) -> int:
        return items_in(cell for cell in self.cells if cell.judged is None)

    @property
    def outdated(self) -> int:
        return self.judged - self.abstentions - self.table.n

    def _table(self, cells: Iterable[Cell], gold: Callable[[Cell], Any]) -> Confusion:
        return Confusion.from_cells(((gold(cell), cell.judged, cell.items) for cell in cells), self.labels)


def items_in(cells: Iterable[Cell]) -> int:
    return sum(cell.items for cell in cells)
