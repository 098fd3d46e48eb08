"""Langfuse's scores, kept as they came so that a new mapping can be applied to the old ones too."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotation.items import set_signals
from annotation.models import Item
from ingestion.langfuse.models import LangfuseSource, OutgoingScore, RemoteScore
from ingestion.langfuse.records import Score
from ingestion.spans.scores import item_signals
from judging.imports import import_verdicts

JUDGE_SUFFIX = " (Langfuse)"
_REMAP_BATCH = 1000
_MOST_NAMES = 100
_MOST_EXAMPLES = 6
_KEPT = ("trace_id", "observation_id", "name", "value", "comment", "origin", "timestamp", "updated_at")


def record_scores(source: LangfuseSource, scores: list[Score]) -> list[Score]:
    """Store those that are new or edited, and return them. Our own only confirm that they arrived."""
    if not scores:
        return []
    latest = {score.id: score for score in sorted(scores, key=lambda score: score.updated_at)}
    written = dict(OutgoingScore.objects.filter(score_id__in=list(latest)).values_list("score_id", "body"))
    if arrived := [key for key, body in written.items() if body and body["value"] == latest[key].value]:
        sent = OutgoingScore.objects.filter(score_id__in=arrived, state=OutgoingScore.State.SENT)
        sent.update(state=OutgoingScore.State.CONFIRMED)
    known = {
        row.score_id: row for row in RemoteScore.objects.filter(source=source, score_id__in=list(latest))
    }
    changed = [
        score
        for score in latest.values()
        if not score.ours and score.id not in written and _is_news(score, known.get(score.id))
    ]
    if changed:
        RemoteScore.objects.bulk_create(
            [
                RemoteScore(
                    project_id=source.project_id,
                    source=source,
                    score_id=score.id,
                    **{name: getattr(score, name) for name in _KEPT},
                )
                for score in changed
            ],
            update_conflicts=True,
            unique_fields=["source", "score_id"],
            update_fields=_KEPT,
        )
        added = sum(score.id not in known for score in changed)
        before = source.mappings
        source.change(n_scores=source.n_scores + added, score_names=_catalogue(source.score_names, changed))
        if source.mappings != before:
            source.change(remap_after="")
    return changed


def _is_news(score: Score, known: RemoteScore | None) -> bool:
    if known is None:
        return True
    return score.updated_at >= known.updated_at and any(getattr(score, n) != getattr(known, n) for n in _KEPT)


def _catalogue(names: dict[str, Any], scores: list[Score]) -> dict[str, Any]:
    for score in scores:
        if score.name and (score.name in names or len(names) < _MOST_NAMES):
            examples = names.setdefault(score.name, {"origin": score.origin, "examples": []})["examples"]
            example = score.value[:40] if isinstance(score.value, str) else score.value
            if example not in examples and len(examples) < _MOST_EXAMPLES:
                examples.append(example)
    return names


class ScoreReading:
    """Some traces' scores under their source's mapping. A later score replaces one of the same name."""

    def __init__(self, source: LangfuseSource, trace_ids: Sequence[str]) -> None:
        self._source, self._mappings = source, source.mappings
        self._latest: defaultdict[str, dict[tuple[str, str], RemoteScore]] = defaultdict(dict)
        rows = RemoteScore.objects.filter(source=source, trace_id__in=trace_ids)
        # Last come the scores of the whole trace, which overrule those of its observations.
        for row in rows.order_by("-observation_id", "timestamp", "updated_at", "score_id"):
            self._latest[row.trace_id][row.name, row.observation_id] = row

    def of(self, trace_id: str) -> list[RemoteScore]:
        return list(self._latest.get(trace_id, {}).values())

    def signals(self, trace_id: str) -> dict[str, Any]:
        if not (rows := self.of(trace_id)):
            return {}
        graded = {row.name for row in rows if row.by_evaluator or row.origin == "ANNOTATION"}
        return item_signals([(row.name, row.value) for row in rows], self._mappings, graded)

    def import_verdicts(self, items: Mapping[str, int]) -> None:
        evaluators = {
            mapping.name: mapping for mapping in self._source.settings.scores if mapping.use == "verdict"
        }
        verdicts = {
            (trace_id, row.name): {
                "item": trace_id,
                "judge": row.name + JUDGE_SUFFIX,
                "scheme": evaluators[row.name].scheme,
                "samples": [evaluators[row.name].label(row.value)],
                "reasoning": row.comment,
            }
            for trace_id in items
            for row in self.of(trace_id)
            if row.name in evaluators
        }
        if verdicts and (rejected := import_verdicts(self._source.project, verdicts.values()).rejected):
            problem = f"An evaluator's score was not imported as a verdict. {rejected[0].reason}"
            self._source.change(last_error=problem, last_error_at=timezone.now())


def apply_scores(source: LangfuseSource, trace_ids: Sequence[str]) -> None:
    """Bring the items' signals, and so their priority, and their imported verdicts up to date."""
    items = dict(Item.objects.filter(external_id__in=trace_ids).values_list("external_id", "pk"))
    if items:
        scores = ScoreReading(source, list(items))
        set_signals(source.project, {item: scores.signals(trace_id) for trace_id, item in items.items()})
        scores.import_verdicts(items)


@transaction.atomic
def remap_some(source: LangfuseSource) -> None:
    later = RemoteScore.objects.filter(source=source, trace_id__gt=source.remap_after).order_by("trace_id")
    trace_ids = list(later.values_list("trace_id", flat=True).distinct()[:_REMAP_BATCH])
    apply_scores(source, trace_ids)
    # A mapping that changed again meanwhile starts over.
    unchanged = LangfuseSource.objects.filter(
        pk=source.pk, options=source.options, remap_after=source.remap_after
    )
    unchanged.update(remap_after=trace_ids[-1] if len(trace_ids) == _REMAP_BATCH else None)
