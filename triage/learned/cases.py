"""Items as the ranker sees them, and its reasons in words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from annotation.display import build_view, view_as_text
from annotation.items import payloads
from annotation.models import Item
from annotation.settings import TaskSettings
from stats.ranking import Case, Reason, dissent
from tenancy.models import Project
from triage.learned.fields import model_fields
from triage.learned.settings import LearnedQueue, is_failure

REASONS_SHOWN = 2
MAX_CHARACTERS = 4000
PAYLOADS_AT_ONCE = 250
# No other field begins like this, as models' own signals are left out.
_VERDICT = "judge."


@dataclass(frozen=True)
class Verdicts:
    # The name of the scheme's current judge.
    current: str | None
    # By item and judge. None is an abstention.
    said: dict[int, dict[str, Any]]


# Filled by a later package, which knows judges: (project, scheme name, items).
verdict_sources: list[Callable[[Project, str, Sequence[int]], Verdicts]] = []


@dataclass(frozen=True)
class Seen:
    item: int
    case: Case
    # The current judge's, or None.
    verdict: Any


class Goal:
    """What the project's queue is to find."""

    def __init__(self, project: Project, queue: LearnedQueue) -> None:
        self.project, self.task = project, TaskSettings.of(project)
        self.scheme = queue.scheme_in(project)
        self.failures = queue.failures_in(self.scheme) if queue.target == "failures" else None

    def is_hit(self, seen: Seen, gold: Any) -> bool | None:
        """None where it cannot be told, as the judge gave no verdict."""
        if self.failures is not None:
            return is_failure(gold, self.failures)
        return None if seen.verdict is None else bool(seen.verdict != gold)

    def look_at(self, items: Sequence[int]) -> Iterator[Seen]:
        for start in range(0, len(items), PAYLOADS_AT_ONCE):
            yield from self._look_at(items[start : start + PAYLOADS_AT_ONCE])

    def _look_at(self, items: Sequence[int]) -> Iterator[Seen]:
        sources = (source(self.project, self.scheme.name, items) for source in verdict_sources)
        verdicts, data = next(sources, Verdicts(None, {})), payloads(items)
        for item, facets, signals in Item.objects.filter(pk__in=data).values_list("pk", "facets", "signals"):
            said = verdicts.said.get(item, {})
            fields = model_fields(self.task, facets, signals)
            fields |= {_VERDICT + judge: str(value) for judge, value in said.items()}
            text = view_as_text(build_view(self.task, data[item][1]), MAX_CHARACTERS).text[
                : 2 * MAX_CHARACTERS
            ]
            yield Seen(
                item, Case(fields, text, self._hint(said, verdicts.current)), said.get(verdicts.current or "")
            )

    def _hint(self, said: dict[str, Any], current: str | None) -> float:
        if self.failures is None:
            verdict = said.get(current or "")
            return (
                0.0 if verdict is None else dissent(verdict, [said[name] for name in said if name != current])
            )
        answers = [value for value in said.values() if value is not None]
        return sum(is_failure(value, self.failures) for value in answers) / len(answers) if answers else 0.0

    def badge(self, score: float, reasons: Sequence[Reason]) -> str | None:
        """Annotators read it, so it names fields and never gives their values."""
        shown = list(dict.fromkeys(filter(None, map(self._in_words, reasons))))[:REASONS_SHOWN]
        what = "judge error" if self.failures is None else "failure"
        return f"{'Likely' if score >= 0.5 else 'Possible'} {what}: {', '.join(shown)}" if shown else None

    def _in_words(self, reason: Reason) -> str:
        if reason.kind == "hint":
            return "other judges disagree" if self.failures is None else "a judge failed it"
        if reason.name.startswith(_VERDICT):
            return ""
        wording = {"word": "mentions “{}”", "field": "risky {}", "high": "high {}", "low": "low {}"}
        return wording[reason.kind].format(reason.name)
