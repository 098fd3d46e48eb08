"""The current version's label and confidence as `judge.<scheme>` in items' signals, for rules to read."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from annotation.extensions import Change
from annotation.items import lock_items, set_signals
from annotation.models import Item, on_display
from jobs.models import Job
from jobs.runner import Outcome, carry_on, finish, start_job
from judging.models import CurrentVersion, Prediction, PromptVersion
from tenancy.models import Project
from tenancy.sql import fetch

KIND = "judge-signals"
BATCH = 2000
# Written by hand, since each late span of a trace asks it.
_JUDGED = """
    SELECT c.scheme, array_agg(p.item_id) FROM judging_currentversion c
    JOIN judging_prediction p USING (version_id)
    WHERE c.project_id = %s AND p.item_id = ANY(%s::bigint[]) GROUP BY 1
"""


@transaction.atomic
def write_signals(project: Project, scheme: str, items: Sequence[int]) -> None:
    # Read under the items' locks, so that of two writers the later has the newer verdict.
    locked = lock_items(project, items)
    said = Prediction.objects.filter(
        on_display(), version__currency__scheme=scheme, item__in=locked, value__isnull=False
    )
    signals = {
        item: {"label": value, "confidence": confidence}
        for item, value, confidence in said.values_list("item", "value", "confidence")
    }
    set_signals(project, {item: {"judge": {scheme: signals.get(item)}} for item in locked})


def on_items_changed(project: Project, change: Change, items: Sequence[int]) -> None:
    """A verdict on text that is no longer displayed must not rank the item."""
    if change is Change.DISPLAY:
        for scheme, found in fetch(_JUDGED, [project.pk, list(items)]):
            write_signals(project, scheme, found)


def refresh_signals(version: PromptVersion) -> None:
    """Bring every item's signals into line with a version that has just become current."""
    if Prediction.objects.filter(version__scheme=version.scheme).exists():
        start_job(version.project, KIND, {"version": version.pk})


def step(job: Job) -> Outcome:
    current = CurrentVersion.objects.filter(version=job.params["version"]).first()
    if current is None:  # replaced since, and the replacement has its own job
        return finish()
    judged = Exists(Prediction.objects.filter(version=current.version_id, item=OuterRef("pk")))
    items = Item.objects.filter(Q(signals__judge__has_key=current.scheme) | judged)
    batch = list(
        items.filter(pk__gt=job.state.get("after", 0)).order_by("pk").values_list("pk", flat=True)[:BATCH]
    )
    write_signals(job.project, current.scheme, batch)
    job.done += len(batch)
    if len(batch) < BATCH:
        return finish()
    job.state["after"] = batch[-1]
    return carry_on()
