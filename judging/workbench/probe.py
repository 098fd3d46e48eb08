"""Judging some items with the labels in both orders."""

from dataclasses import dataclass

from django.db import transaction

from annotation.models import Item
from jobs.models import Job
from judging.engine.estimate import Estimate
from judging.models import Origin, PromptVersion
from judging.runs.start import estimate_run, start_run
from judging.versions import current_version, runnable, vary, working_version
from judging.workbench.rubrics import gold_of
from tenancy.access import Access
from tenancy.errors import Refused

PROBED_ITEMS = 50
MOST_PROBED_ITEMS = 1000


@dataclass(frozen=True)
class Probe:
    versions: list[PromptVersion]
    items: list[int]
    estimate: Estimate
    job: Job


@transaction.atomic
def start_probe(access: Access, schemes: list[str], max_items: int = PROBED_ITEMS) -> Probe:
    """On labelled items if there are any, since those have been judged in one order already."""
    project = access.project
    versions = [
        runnable(current_version(project, scheme) or working_version(project, scheme), project)
        for scheme in schemes
    ]
    labelled = Item.objects.filter(pk__in=gold_of(schemes[0]).values("item_id"))
    # The audit draw is random, and audit members come last.
    ranked = labelled.order_by("-audit_draw") if labelled.exists() else Item.objects.order_by("pk")
    items = list(ranked.values_list("pk", flat=True)[:max_items])
    if not items:
        raise Refused("The project has no items to judge.")
    both = [
        *versions,
        *(vary(each, reverse=True, origin=Origin.PROBE, author=access.member) for each in versions),
    ]
    estimate = estimate_run(project, both, item_ids=items)
    return Probe(versions, items, estimate, start_run(project, both, item_ids=items, actor=access.member))
