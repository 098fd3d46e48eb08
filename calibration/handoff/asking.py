"""Asking models for the verdicts that the hand-off needs, and no others.

It is a job of its own, so that a spent budget or a bad key cannot hold up the watch for drift.
"""

from collections.abc import Sequence

from annotation.models import Item
from jobs.models import Job
from jobs.runner import Outcome, carry_on, finish
from judging.engine.step import Work, judge_step
from judging.models import PromptVersion
from judging.settings import JudgeSettings
from judging.versions import is_outdated
from tenancy.errors import Conflict
from tenancy.models import Project
from triage.revisits.lists import cross_off, next_batch, revisit, wake
from triage.revisits.models import Revisit

KIND = "handoff-judging"
BATCH = 1000


def why_not_ask(project: Project, version: PromptVersion) -> str:
    budget = JudgeSettings.of(project).ai_budget
    if budget.cap_usd is None and budget.cap_calls is None:
        return f"To get verdicts from {version.judge} by itself, the hand-off needs a cap on cost or calls."
    if is_outdated(version, project):
        return f"The scheme or the display has changed since {version.judge} last ran. Run it again."
    return ""


def ask_missing(project: Project, version: PromptVersion, items: Sequence[int]) -> None:
    if reason := why_not_ask(project, version):
        raise Conflict(reason)
    revisit(project, KIND, items, topic=version.pk)
    wake(project, KIND)


def is_asking() -> bool:
    return Revisit.objects.filter(kind=KIND).exists()


def stop_asking() -> None:
    Revisit.objects.filter(kind=KIND).delete()


def step(job: Job) -> Outcome:
    entries = job.state.get("entries", [])
    listed = Revisit.objects.filter(kind=KIND)
    if (entry := (listed.filter(pk__in=entries) if entries else listed).order_by("topic").first()) is None:
        job.state = {}
        return carry_on() if entries else finish()
    if not entries:
        entries = job.state["entries"] = next_batch(KIND, BATCH, topic=entry.topic)[0]
    project, version = job.project, PromptVersion.objects.get(pk=entry.topic)
    version.project = project
    items = Item.objects.filter(pk__in=list(listed.filter(pk__in=entries).values_list("item_id", flat=True)))
    k = JudgeSettings.of(project).judge_alignment.k_samples
    if outcome := judge_step(job, Work([version], items, k=k, stop_early=True, patient=True)):
        return outcome
    cross_off(job.state.pop("entries"))
    return carry_on()
