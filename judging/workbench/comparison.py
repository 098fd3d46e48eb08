"""Two versions on the same items: what the second fixed, what it broke, and whether that is luck."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any, NamedTuple

from annotation.models import on_display_sql
from judging.alignment.counting import PAIRS
from judging.alignment.pairs import Pair, pairs_of, with_notes
from judging.alignment.report import Entry, Report
from judging.alignment.tally import Agreement
from judging.models import PromptVersion
from judging.workbench.models import Trial
from stats.comparison import mcnemar
from stats.confusion import Confusion
from tenancy.errors import Refused
from tenancy.memo import remembered_if_large
from tenancy.sql import fetch
from tenancy.text import load_json

SIGNIFICANCE = 0.05


class Conclusion(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNDECIDED = "no evidence yet"


class Change(StrEnum):
    FIXED = "fixed"
    BROKE = "broke"


class Group(NamedTuple):
    gold: Any
    before: Any
    after: Any
    audit_member: bool
    items: int


@dataclass(frozen=True)
class Outcomes:
    """One item under two versions."""

    before: Pair | None
    after: Pair

    @property
    def change(self) -> Change | None:
        if self.before is None or self.before.agrees == self.after.agrees:
            return None
        return Change.FIXED if self.after.agrees else Change.BROKE


_SHARED = f"""
    {PAIRS}
    JOIN judging_prediction b ON b.item_id = p.item_id AND b.version_id = %(before)s AND {on_display_sql("b")}
    WHERE p.version_id = %(after)s AND p.item_id <> ALL(%(learned)s::bigint[])
"""
_CHANGED = {
    Change.FIXED: "p.value = g.value AND b.value IS DISTINCT FROM g.value",
    Change.BROKE: "b.value = g.value AND p.value IS DISTINCT FROM g.value",
}


@dataclass(frozen=True)
class PairedTest:
    """An abstention counts as a miss, so that a judge cannot win by refusing the hard items."""

    groups: list[Group]
    # The items were picked for the first version's mistakes, some of which mere chance would fix.
    picked: bool = False

    @cached_property
    def n(self) -> int:
        return sum(group.items for group in self.groups)

    @cached_property
    def fixed(self) -> int:
        return sum(group.items for group in self.groups if group.before != group.gold == group.after)

    @cached_property
    def broke(self) -> int:
        return sum(group.items for group in self.groups if group.before == group.gold != group.after)

    @cached_property
    def p_value(self) -> float | None:
        return None if self.picked else mcnemar(self.fixed, self.broke)

    @property
    def conclusion(self) -> Conclusion:
        if self.p_value is None or self.p_value >= SIGNIFICANCE:
            return Conclusion.UNDECIDED
        return Conclusion.BETTER if self.fixed > self.broke else Conclusion.WORSE

    @property
    def tone(self) -> str:
        return {Conclusion.BETTER: "as-good", Conclusion.WORSE: "as-bad"}.get(self.conclusion, "")


@dataclass(frozen=True)
class Comparison:
    before: Entry
    after: Entry
    test: PairedTest

    @cached_property
    def on_audit(self) -> PairedTest:
        """The same test on audit members, which nobody has read while tuning."""
        return PairedTest([group for group in self.test.groups if group.audit_member], self.test.picked)

    @cached_property
    def agreement_before(self) -> Agreement:
        return self._agreement("before")

    @cached_property
    def agreement_after(self) -> Agreement:
        return self._agreement("after")

    @property
    def kappa_change(self) -> float | None:
        before, after = self.agreement_before.kappa.value, self.agreement_after.kappa.value
        return None if before is None or after is None else after - before

    @property
    def learned_from(self) -> int:
        return len({*self.before.version.learned_from, *self.after.version.learned_from})

    @property
    def differences(self) -> list[tuple[str, Any, Any]]:
        """What else changed besides the rubric, as (name, before, after)."""
        old, new = (
            {"Judge": version.judge, "Examples": len(version.examples)}
            | {key: value for key, value in version.model.items() if key != "model"}
            for version in (self.before.version, self.after.version)
        )
        return [(key, old[key], new[key]) for key in old if key in new and old[key] != new[key]]

    def changed(self, change: Change, *, limit: int, after: int = 0) -> tuple[list[Outcomes], int | None]:
        """Some of the items, without audit members, and the cursor that gives the next ones."""
        rows = fetch(
            f"""
            SELECT p.item_id FROM {_SHARED} AND {_CHANGED[change]} AND NOT i.audit_member
              AND p.item_id > %(cursor)s ORDER BY p.item_id LIMIT %(limit)s
            """,
            _params(self.before.version, self.after.version) | {"cursor": after, "limit": limit + 1},
        )
        items = [item for (item,) in rows[:limit]]
        return _outcomes(self.before.version, self.after.version, items), items[-1] if len(
            rows
        ) > limit else None

    def _agreement(self, side: str) -> Agreement:
        """On the items that both versions answered."""
        labels = self.after.tally.labels
        cells = (
            (group.gold, getattr(group, side), group.items)
            for group in self.test.groups
            if {group.gold, group.before, group.after}.issubset(labels)
        )
        return Agreement.of(Confusion.from_cells(cells, labels))


def compare(
    report: Report, before: PromptVersion, after: PromptVersion, *, for_page: bool = False
) -> Comparison:
    """Leaves out the items that either version learned from. A page may get a large one from a minute ago."""
    first, second = report.entry(before.pk), report.entry(after.pk)
    if first is None or second is None:
        raise Refused("Only two versions of the same scheme can be compared.")
    count = partial(_groups, before, after)
    if for_page:
        name = f"comparison:{before.pk}:{after.pk}"
        groups = remembered_if_large(report.project, name, count, size=lambda found: PairedTest(found).n)
    else:
        groups = count()
    return Comparison(first, second, PairedTest(groups, first.only_tried or second.only_tried))


def _groups(before: PromptVersion, after: PromptVersion) -> list[Group]:
    rows = fetch(
        f"""
        SELECT json_build_array(g.value, b.value, p.value, i.audit_member, count(*))::text FROM {_SHARED}
        GROUP BY g.value, b.value, p.value, i.audit_member
        """,
        _params(before, after),
    )
    return [Group(*load_json(row)) for (row,) in rows]


@dataclass(frozen=True)
class TrialResults:
    rows: list[Outcomes]

    @property
    def agreed(self) -> int:
        return sum(row.after.agrees for row in self.rows)

    @property
    def fixed(self) -> int:
        return sum(row.change is Change.FIXED for row in self.rows)

    @property
    def broke(self) -> int:
        return sum(row.change is Change.BROKE for row in self.rows)


def trial_results(trial: Trial) -> TrialResults:
    """What changed comes first, then what is still wrong."""
    rows = _outcomes(trial.base, trial.version, trial.items)
    return TrialResults(sorted(rows, key=lambda row: (row.change is None, row.after.agrees)))


def _outcomes(before: PromptVersion | None, after: PromptVersion, items: list[int]) -> list[Outcomes]:
    earlier = (
        {pair.item_id: pair for pair in pairs_of(before, among=items, limit=len(items))} if before else {}
    )
    later = with_notes(pairs_of(after, among=items, limit=len(items)))
    return [Outcomes(earlier.get(pair.item_id), pair) for pair in later]


def _params(before: PromptVersion, after: PromptVersion) -> dict[str, Any]:
    return {
        "project": after.project_id,
        "scheme": after.scheme,
        "before": before.pk,
        "after": after.pk,
        "learned": before.learned_from,
    }
