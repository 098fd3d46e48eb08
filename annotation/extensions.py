"""Where later packages join in. Each appends to these lists in its `AppConfig.ready()`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any

from django.db.models import QuerySet
from django.utils.safestring import SafeString

from annotation.models import Item, Lane
from tenancy.access import Access
from tenancy.models import Member, Project

# Signals that a judge or a learned model writes. Seeing what they caused ends blindness.
MODEL_SIGNALS = ("judge.", "learned.", "handoff.")


@dataclass(frozen=True, slots=True)
class Score:
    priority: float | None = 0.0
    rule: str = ""
    badge: str = ""
    blind_badge: str = ""
    # From 0 to 1. Among equal priorities the highest is served first.
    tie_break: float = 0.0


@dataclass(frozen=True)
class Ranking:
    """How a project scores its items, given each one's payload with its signals laid over it."""

    score: Callable[[Mapping[str, Any]], Score]
    highest_first: bool = True


# The first that gives a ranking for the project is used. With none, items have equal priority.
rankings: list[Callable[[Project], Ranking | None]] = []


@dataclass(frozen=True)
class Turn:
    """A member asks for work. Claims in a project take turns, so `held` counts do not race."""

    project: Project
    member: Member
    # What this assignment's number in the project will be, from 1.
    number: int


@dataclass(frozen=True)
class QueueLane:
    """A source of assignments. Lanes are asked from the lowest `order` up; the priority lane is 100."""

    name: Lane
    order: int
    # An item that the member has not seen (see Item.seen_by), or None. The cap does not apply to it.
    pick: Callable[[Turn], int | None]
    # How many more it has for a person, for their progress bar. Not asked while a label is being saved.
    left: Callable[[Access], int] | None = None
    # Whether it still has a use for a label that comes after its lease ran out, though the cap is reached.
    needs: Callable[[Project, Item], bool] | None = None


lanes: list[QueueLane] = []


class Withheld(IntEnum):
    NOTHING = 0
    VERDICTS = 1  # and badges that a judge or a learned model caused
    VERDICTS_AND_BADGES = 2


# Reasons to serve an item blind, besides its being an audit member. The strictest wins.
blind_reasons: list[Callable[[Project, Item], Withheld]] = []

# Verdicts to show beside the form, as {scheme, label, confidence, reasoning, judge}. Not asked when blind.
inline_verdicts: list[Callable[[Project, Item], list[dict[str, Any]]]] = []


class Change(StrEnum):
    CONTENT = "content"  # items arrived, or their payload changed
    DISPLAY = "display"  # besides CONTENT: a resend changed what they show, so what gold and verdicts apply
    SIGNALS = "signals"
    LABELS = "labels"  # and with them, gold
    SKIP = "skip"


# Called with item ids inside the transaction that changed them. This is the hot path of labelling and
# ingestion: decide from the project's settings, without a query, whether there is anything to do.
items_changed: list[Callable[[Project, Change, Sequence[int]], None]] = []

# Called with the ids of items that are about to be deleted, for copies that no foreign key cascades to.
items_deleted: list[Callable[[Project, Sequence[int]], None]] = []


@dataclass(frozen=True)
class ItemFilter:
    """A query parameter of the item browser, the item list in the API, and exports."""

    param: str
    label: str
    apply: Callable[[Access, QuerySet[Item], str], QuerySet[Item]]
    # (value, label) pairs for a drop-down. A filter without them is reached by links only.
    choices: Callable[[Project], list[tuple[str, str]]] | None = None
    # Which items match tells the asker what the judge said of them.
    reveals_verdict: bool | Callable[[Project, str], bool] = False


item_filters: list[ItemFilter] = []

# A few words to show on items in the item browser, by item. They must not give a verdict away.
item_marks: list[Callable[[Project, Sequence[Item]], Mapping[int, str]]] = []

# Sections of the manager's page for one item. One that shows a verdict records the exposure.
item_panels: list[Callable[[Access, Item], SafeString | None]] = []


@dataclass(frozen=True)
class Panel:
    order: int
    render: Callable[[Access], SafeString | None]


# Sections of a project's overview page.
overview_panels: list[Panel] = []


@dataclass(frozen=True)
class FirstStep:
    """A line of the checklist that leads a new project to its first kappa."""

    order: int
    title: str
    text: str
    action: str
    route: str
    is_done: Callable[[Project], bool]


first_steps: list[FirstStep] = []
