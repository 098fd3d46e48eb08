"""Turning samples into one prediction per version and item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from annotation.items import lock_items
from annotation.models import Item, on_display
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from judging import extensions
from judging.models import Abstention, CurrentVersion, Prediction, PromptVersion, Verdict
from judging.signals import write_signals
from tenancy.sql import as_json, fetch


@dataclass(frozen=True, slots=True)
class Judged:
    """An item whose samples are all drawn."""

    item_id: int
    content_id: int
    # Of its displayed text, in characters.
    length: int
    verdicts: list[Verdict]
    # How many were asked for. There are fewer when the vote was decided early.
    k: int


def tally(scheme: Scheme, samples: Sequence[Any], stated: float | None) -> tuple[Any, float | None]:
    """The vote and its confidence. One sample agrees with itself, so only a stated confidence counts."""
    value, share = scheme.vote(samples)
    if value is None:
        return None, None
    return value, stated if len(samples) == 1 else share


def store_predictions(version: PromptVersion, judged: Sequence[Judged]) -> None:
    scheme = TaskSettings.of(version.project).scheme(version.scheme)
    rows = []
    for each in judged:
        samples = [verdict.value for verdict in each.verdicts]
        value, confidence = tally(scheme, samples, each.verdicts[0].confidence)
        answered = [verdict for verdict in each.verdicts if verdict.value is not None] or each.verdicts
        spokesman = next((verdict for verdict in answered if verdict.value == value), answered[0])
        rows.append(
            {
                "item": each.item_id,
                "content": each.content_id,
                "value": value,
                "confidence": confidence,
                "samples": samples,
                "k": each.k,
                "reasoning": explain(spokesman),
                "length": each.length,
                "omitted": max(verdict.omitted for verdict in each.verdicts),
            }
        )
    write_predictions(version, rows)


def explain(verdict: Verdict) -> str:
    if not verdict.abstention:
        return verdict.reasoning
    return Abstention(verdict.abstention).label + (f"\n\n{verdict.raw}" if verdict.raw else "")


_COLUMNS = ("content_id", "value", "confidence", "samples", "k", "reasoning", "length", "omitted")
_OLD, _NEW = (", ".join(f"{table}.{column}" for column in _COLUMNS) for table in ("p", "excluded"))
_UPSERT = f"""
    INSERT INTO judging_prediction AS p (project_id, version_id, item_id, created_at, {", ".join(_COLUMNS)})
    SELECT %(project)s, %(version)s, item, now(),
        content, value, confidence, samples, k, reasoning, length, omitted
    FROM jsonb_to_recordset(%(rows)s::jsonb) AS sent(
        item bigint, content bigint, value jsonb, confidence float8, samples jsonb, k smallint,
        reasoning text, length integer, omitted integer
    )
    WHERE item = ANY(%(items)s::bigint[])
    ON CONFLICT (version_id, item_id) DO UPDATE SET (created_at, {", ".join(_COLUMNS)}) = (now(), {_NEW})
    -- Of overlapping runs, the one with the newer content wins, and then the one with more samples.
    WHERE ({_OLD}) IS DISTINCT FROM ({_NEW}) AND (
        %(imported)s::boolean
        OR (excluded.content_id, jsonb_array_length(excluded.samples), excluded.k)
            >= (p.content_id, jsonb_array_length(p.samples), p.k)
    )
    RETURNING item_id, xmax = 0
"""


def write_predictions(version: PromptVersion, rows: list[dict[str, Any]]) -> tuple[int, int]:
    """Store them, in the caller's transaction, and return how many were created and how many updated."""
    project = version.project
    params = {
        "project": project.pk,
        "version": version.pk,
        "imported": version.imported,
        "rows": as_json(rows),
        "items": lock_items(project, [row["item"] for row in rows]),
    }
    written = fetch(_UPSERT, params)
    if items := [item for item, _ in written]:
        # The lock holds back a change of version, whose refresh of the signals would miss these rows.
        current = CurrentVersion.objects.select_for_update(no_key=True).filter(scheme=version.scheme).first()
        if current and current.version_id == version.pk:
            write_signals(project, version.scheme, items)
        for listener in extensions.predictions_stored:
            listener(project, version, items)
    created = sum(is_new for _, is_new in written)
    return created, len(written) - created


def unjudged(version: PromptVersion, items: QuerySet[Item], k: int, *, stop_early: bool) -> QuerySet[Item]:
    """Those of the items that lack a prediction on what they display, from k samples."""
    enough = Prediction.objects.filter(on_display(), version=version, item=OuterRef("pk"), k__gte=k)
    if k > 1 and not stop_early:
        enough = enough.filter(**{f"samples__{k - 1}__isnull": False})
    return items.filter(~Exists(enough))
