"""Lists of items with their gold and a version's verdict. People tune rubrics on these lists, so audit
members are never in them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import msgspec

from annotation.blindness import expose
from annotation.models import Exposure, Label, on_display
from judging.alignment.counting import PAIRS
from judging.alignment.tally import Cell, Tally, items_in
from judging.models import PromptVersion
from tenancy.access import Access
from tenancy.sql import as_json, fetch


class Kind(StrEnum):
    ALL = "all"
    COMPARED = "compared"
    AGREEMENTS = "agreements"
    DISAGREEMENTS = "disagreements"
    ABSTENTIONS = "abstentions"
    BLIND = "blind"
    ASSISTED = "assisted"


_CONDITIONS = {
    Kind.ALL: "true",
    Kind.COMPARED: "p.value IS NOT NULL",
    Kind.AGREEMENTS: "p.value = g.value",
    Kind.DISAGREEMENTS: "p.value <> g.value",
    Kind.ABSTENTIONS: "p.value IS NULL",
    Kind.BLIND: "p.value IS NOT NULL AND g.blind_value IS NOT NULL",
    Kind.ASSISTED: "p.value IS NOT NULL AND g.value IS DISTINCT FROM g.blind_value",
}


@dataclass(frozen=True)
class Selection:
    kind: Kind = Kind.ALL
    gold: Any = None
    judged: Any = None

    def counts(self, tally: Tally) -> tuple[int, int]:
        """How many items are listed, and how many audit members are held out."""
        cells = [cell for cell in tally.cells if self._holds(cell)]
        held_out = items_in(cell for cell in cells if cell.audit_member)
        return items_in(cells) - held_out, held_out

    def _holds(self, cell: Cell) -> bool:
        answered = cell.judged is not None
        of_kind = {
            Kind.ALL: True,
            Kind.COMPARED: answered,
            Kind.AGREEMENTS: cell.judged == cell.gold,
            Kind.DISAGREEMENTS: answered and cell.judged != cell.gold,
            Kind.ABSTENTIONS: not answered,
            Kind.BLIND: answered and cell.blind_gold is not None,
            Kind.ASSISTED: answered and cell.gold != cell.blind_gold,
        }[self.kind]
        return of_kind and self.gold in (None, cell.gold) and self.judged in (None, cell.judged)


DISAGREEMENTS = Selection(Kind.DISAGREEMENTS)


@dataclass
class Pair:
    item_id: int
    external_id: str
    title: str
    adjudicated: bool
    confidence: float | None
    reasoning: str
    shortened: bool
    gold: Any
    judged: Any
    notes: list[str] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return self.gold == self.judged


def pairs_of(
    version: PromptVersion,
    selection: Selection = Selection(),
    *,
    limit: int,
    after: int = 0,
    among: Iterable[int] | None = None,
) -> list[Pair]:
    """In order of arrival. Call `show` before a person gets them."""
    conditions = [_CONDITIONS[selection.kind]]
    if selection.gold is not None:
        conditions.append("g.value = %(gold)s::jsonb")
    if selection.judged is not None:
        conditions.append("p.value = %(judged)s::jsonb")
    if among is not None:
        conditions.append("p.item_id = ANY(%(among)s::bigint[])")
    rows = fetch(
        f"""
        SELECT i.id, i.external_id, i.title, g.adjudicated, p.confidence, p.reasoning, p.omitted > 0,
            json_build_array(g.value, p.value)::text
        FROM {PAIRS}
        WHERE p.version_id = %(version)s AND NOT i.audit_member AND {" AND ".join(conditions)}
          AND p.item_id > %(after)s AND g.item_id > %(after)s
        ORDER BY p.item_id LIMIT %(limit)s
        """,
        {
            "project": version.project_id,
            "scheme": version.scheme,
            "version": version.pk,
            "gold": as_json(selection.gold),
            "judged": as_json(selection.judged),
            "among": list(among or ()),
            "after": after,
            "limit": limit,
        },
    )
    return [Pair(*row[:-1], *msgspec.json.decode(row[-1])) for row in rows]


def page_of(
    version: PromptVersion, selection: Selection, *, limit: int, after: int
) -> tuple[list[Pair], int | None]:
    """Some pairs, and the cursor that gives the next ones."""
    found = pairs_of(version, selection, limit=limit + 1, after=after)
    return found[:limit], found[limit - 1].item_id if len(found) > limit else None


def notes_on(items: Sequence[int]) -> defaultdict[int, list[str]]:
    """What reviewers wrote beside their labels."""
    notes = defaultdict(list)
    labels = Label.objects.filter(on_display(), item_id__in=items, is_current=True).exclude(note="")
    for item_id, note in labels.order_by("pk").values_list("item_id", "note"):
        notes[item_id].append(note)
    return notes


def with_notes(pairs: list[Pair]) -> list[Pair]:
    notes = notes_on([pair.item_id for pair in pairs])
    for pair in pairs:
        pair.notes = notes[pair.item_id]
    return pairs


def show(access: Access, pairs: Sequence[Pair]) -> None:
    """Record that a person is getting these items' verdicts and gold."""
    for kind in Exposure.Kind:
        expose(access, {pair.item_id for pair in pairs}, kind)
