"""What is owed to Langfuse: an outbox row for each gold label and verdict of an item that came from it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from annotation.extensions import Change
from annotation.models import Gold, Item
from annotation.schemes.base import Scheme
from annotation.settings import TaskSettings
from ingestion.langfuse.models import ChangedItem, LangfuseSource, OutgoingScore, RemoteTrace
from ingestion.langfuse.records import WRITER
from ingestion.langfuse.scores import JUDGE_SUFFIX
from ingestion.langfuse.settings import WritebackSettings
from ingestion.settings import IngestionSettings
from judging.models import CurrentVersion, Prediction
from tenancy.models import Project
from tenancy.sql import PROJECT_BOTH_WAYS, fetch

State = OutgoingScore.State
_BATCH = 500
_LONGEST_VALUE = 500
_LONGEST_COMMENT = 3000
# Langfuse refuses a score with any other environment.
_ENVIRONMENT = re.compile(r"(?!langfuse)[a-z0-9_-]{1,40}")
_NOTE = f"""
    INSERT INTO {ChangedItem._meta.db_table} (project_id, source_id, item_id)
    SELECT i.project_id, s.id, i.id
    FROM annotation_item i
    JOIN {LangfuseSource._meta.db_table} s ON s.project_id = i.project_id
    WHERE i.project_id = {PROJECT_BOTH_WAYS} AND (
        SELECT stored FROM {RemoteTrace._meta.db_table} WHERE source_id = s.id AND trace_id = i.external_id
    ) AND
"""


def settings_of(project: Project) -> WritebackSettings:
    return IngestionSettings.of(project).trace_ingestion.writeback


def items_changed(project: Project, change: Change, items: Sequence[int]) -> None:
    if change in (Change.LABELS, Change.DISPLAY) or (
        change is Change.SIGNALS and settings_of(project).verdicts
    ):
        note_changes(project, items)


def note_changes(project: Project, items: Sequence[int]) -> None:
    if settings_of(project).enabled:
        fetch(f"{_NOTE} i.id = ANY(%(items)s::bigint[])", {"project": project.pk, "items": list(items)})


def note_everything(project: Project) -> None:
    gold = f"SELECT item_id FROM {Gold._meta.db_table} WHERE project_id = %(project)s"
    current = f"SELECT version_id FROM {CurrentVersion._meta.db_table} WHERE project_id = %(project)s"
    judged = f"SELECT item_id FROM {Prediction._meta.db_table} WHERE version_id IN ({current})"
    fetch(f"{_NOTE} i.id IN ({gold} UNION {judged})", {"project": project.pk})


def has_changes(source: LangfuseSource) -> bool:
    return ChangedItem.objects.filter(source=source).exists()


@transaction.atomic
def fill_outbox(source: LangfuseSource, langfuse_project: str) -> None:
    """Turn some noted changes into pending scores. A score that says the same as before is not sent again."""
    changes = dict(
        ChangedItem.objects.filter(source=source).order_by("pk").values_list("pk", "item_id")[:_BATCH]
    )
    project = source.project
    owner = f"assay:{project.organisation.slug}/{project.slug}/{langfuse_project}"
    bodies = {
        str(uuid5(NAMESPACE_URL, f"{owner}/{trace_id}/{name}")): body
        for trace_id, name, body in _scores(source, set(changes.values()))
    }
    existing = {row.score_id: row for row in OutgoingScore.objects.filter(score_id__in=list(bodies))}
    OutgoingScore.objects.filter(score_id__in=list(existing)).exclude(source=source).update(source=source)
    # A conflict leaves the timestamp as it is.
    OutgoingScore.objects.bulk_create(
        [
            OutgoingScore(project=project, source=source, score_id=key, body=body)
            for key, body in bodies.items()
            if body != (existing[key].body if key in existing else None)
        ],
        update_conflicts=True,
        unique_fields=["project", "score_id"],
        update_fields=["body", "state", "error", "attempts", "due_at"],
    )
    ChangedItem.objects.filter(pk__in=list(changes)).delete()


def _scores(source: LangfuseSource, item_ids: set[int]) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    """Trace, name and body. No body means that there should be no such score."""
    settings = settings_of(source.project)
    schemes = {scheme.name: scheme for scheme in TaskSettings.of(source.project).annotation_schemes}
    items = Item.objects.only(
        "external_id", "labelled", "wanted", "shown_since", "shown_before", "outdated_answers"
    ).in_bulk(item_ids)
    traces = RemoteTrace.objects.filter(
        source=source, trace_id__in=[item.external_id for item in items.values()]
    )
    environments = dict(traces.values_list("trace_id", "environment"))

    def score(item: Item, scheme: Scheme, kind: str, value: Any, comment: str, **facts: Any) -> Any:
        name = f"{settings.score_prefix}.{kind}{scheme.name}"
        if value in (None, ""):
            return item.external_id, name, None
        numeric = isinstance(value, int | float)
        body = {
            "traceId": item.external_id,
            "name": name,
            "value": value if numeric else scheme.describe(value)[:_LONGEST_VALUE],
            "dataType": "NUMERIC" if numeric else "CATEGORICAL",
            "comment": comment[:_LONGEST_COMMENT],
            "metadata": {"written_by": WRITER, **facts},
        }
        if _ENVIRONMENT.fullmatch(environment := environments.get(item.external_id, "")):
            body["environment"] = environment
        if not kind and (config := settings.langfuse.score_configs.get(scheme.name)):
            body["configId"] = config
        return item.external_id, name, body

    for item in items.values():
        yield from (
            score(item, schemes[name], "", None, "") for name in item.outdated_answers if name in schemes
        )
    for gold in Gold.objects.filter(item__in=list(items), scheme__in=list(schemes)):
        item = items[gold.item_id]
        full = item.labelled >= (settings.min_annotators or item.wanted)
        if gold.adjudicated or (full and settings.trigger == "fully_annotated"):
            comment = "Adjudicated in Assay" if gold.adjudicated else "Labelled in Assay"
            yield score(item, schemes[gold.scheme], "", gold.value, comment)
    if not settings.verdicts:
        return
    # Langfuse's own evaluators are there already.
    current = CurrentVersion.objects.filter(scheme__in=list(schemes)).exclude(
        version__judge__endswith=JUDGE_SUFFIX
    )
    versions = {row.version_id: row.version for row in current.select_related("version")}
    for verdict in Prediction.objects.filter(version__in=list(versions), item__in=list(items)):
        version = versions[verdict.version_id]
        facts = {
            "judge": version.judge,
            "prompt_version": version.public_id,
            "confidence": verdict.confidence,
        }
        yield score(
            items[verdict.item_id],
            schemes[version.scheme],
            "judge.",
            verdict.value if items[verdict.item_id].displays(verdict.content_id) else None,
            verdict.reasoning,
            **facts,
        )


def count_outbox() -> dict[str, int]:
    counts = dict(OutgoingScore.objects.values_list("state").annotate(Count("pk")).order_by())
    return {state.value: counts.get(state, 0) for state in State}


def retry_outbox() -> int:
    """Send again what failed or has not been read back. The same id and timestamp make this safe."""
    unsettled = OutgoingScore.objects.filter(state__in=[State.FAILED, State.SENT], source__isnull=False)
    return unsettled.update(state=State.PENDING, error="", attempts=0, due_at=timezone.now())
