"""Choosing labelled items for a judge to learn from. Audit members are never chosen."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any, TypeVar

from annotation.display import build_view, view_as_text
from annotation.items import payloads
from annotation.models import Gold
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from judging.alignment.pairs import DISAGREEMENTS, Pair, notes_on, pairs_of, with_notes
from judging.models import PromptVersion
from tenancy.models import Project

T = TypeVar("T")

MOST_EXAMPLES = 50
# Examples come from the earliest items, so that the choice holds still as more are labelled.
CANDIDATES = 500
EXCERPT_LENGTH = 2000
NOTE_LENGTH = 500


def labelled_examples(project: Project, scheme: Scheme, most: int) -> list[dict[str, Any]]:
    """Items with gold, spread over the labels. At least half of the items are left to score them on."""
    gold = Gold.objects.filter(scheme=scheme.name, value__isnull=False, item__audit_member=False)
    rows = list(gold.order_by("item_id").values_list("item_id", "value")[:CANDIDATES])
    usable = [row for row in rows if row[1] in (scheme.categories or ())]
    chosen = in_turns(usable, lambda row: row[1])[: min(most, len(usable) // 2)]
    return as_examples(project, chosen)


def mistakes(version: PromptVersion, scheme: Scheme, most: int) -> list[Pair]:
    """Disagreements of every kind, those that someone has explained or confirmed first."""
    pairs = with_notes(pairs_of(version, DISAGREEMENTS, limit=CANDIDATES))
    usable = [pair for pair in pairs if pair.gold in (scheme.categories or ())]
    usable.sort(key=lambda pair: (not pair.notes, not pair.adjudicated))
    return in_turns(usable, lambda pair: (pair.gold, str(pair.judged)))[:most]


def as_examples(project: Project, labelled: Sequence[tuple[int, Any]]) -> list[dict[str, Any]]:
    items = [item for item, _ in labelled]
    texts, notes = excerpts(project, items), notes_on(items)
    return [
        {"item": item, "text": texts[item], "label": label, "note": " ".join(notes[item])[:NOTE_LENGTH]}
        for item, label in labelled
        if item in texts
    ]


def excerpts(project: Project, items: Iterable[int]) -> dict[int, str]:
    """The displayed fields of each item, short enough for several to share a prompt."""
    settings = TaskSettings.of(project)
    return {
        item: _clipped(view_as_text(build_view(settings, data), EXCERPT_LENGTH).text)
        for item, (_, data) in payloads(items).items()
    }


def _clipped(text: str) -> str:
    """`view_as_text` keeps the task and the answer whole, however long they are."""
    if len(text) <= 2 * EXCERPT_LENGTH:
        return text
    return f"{text[:EXCERPT_LENGTH]}\n[…]\n{text[-EXCERPT_LENGTH:]}"


def in_turns(rows: Iterable[T], kind: Callable[[T], Hashable]) -> list[T]:
    """One of each kind, then the next of each."""
    groups: defaultdict[Hashable, list[T]] = defaultdict(list)
    for row in rows:
        groups[kind(row)].append(row)
    return [row for row in chain.from_iterable(zip_longest(*groups.values())) if row is not None]
