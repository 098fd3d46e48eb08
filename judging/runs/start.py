"""A run: versions judge the labelled items, the backlog, or chosen items."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet

from annotation.models import Gold, Item
from jobs.models import UNFINISHED, Job, Status
from jobs.runner import Outcome, cancel_job, finish, resume_job, start_job
from judging import versions as prompt_versions
from judging.connections import ModelSettings
from judging.engine.budget import check_budget
from judging.engine.estimate import Estimate, combine, estimate_one
from judging.engine.progress import Tally
from judging.engine.step import Work, judge_step
from judging.models import CurrentVersion, PromptVersion
from judging.predictions import unjudged
from judging.prompts import fingerprint
from judging.settings import NEEDS_CAP, JudgeSettings
from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.models import Member, Project

KIND = "judge"

# Multiplying by this spreads consecutive ids evenly over the modulus, whatever their audit draw.
_SPREAD, _MODULUS = 1_327_217_885, 2**31


class Over(StrEnum):
    LABELLED = "labelled"
    BACKLOG = "backlog"


def in_share(item: int, share: float) -> bool:
    return item % _MODULUS * _SPREAD % _MODULUS < share * _MODULUS


@dataclass(frozen=True)
class Selection:
    """One version's items, up to an id that is fixed at the start so that the run has an end."""

    scheme: str
    over: Over
    last: int
    item_ids: list[int] | None = None
    share: float = 1.0

    @property
    def items(self) -> QuerySet[Item]:
        items = Item.objects.filter(pk__lte=self.last)
        gold = Gold.objects.filter(item=OuterRef("pk"), scheme=self.scheme)
        if self.item_ids is not None:
            items = items.filter(pk__in=self.item_ids)
        elif self.over == Over.LABELLED:
            items = items.filter(Exists(gold.filter(value__isnull=False)))
        else:
            items = items.filter(~Exists(gold))
        if self.share < 1:
            place = F("pk") % _MODULUS * _SPREAD % _MODULUS
            items = items.alias(place=place).filter(place__lt=self.share * _MODULUS)
        return items

    def unjudged(self, version: PromptVersion, k: int) -> QuerySet[Item]:
        return unjudged(version, self.items, k, stop_early=self.over == Over.BACKLOG)


@dataclass(frozen=True)
class Plan:
    parts: list[tuple[PromptVersion, Selection]]
    k: int
    estimate: Estimate
    # The schemes whose items `max_items` has cut short.
    cut: frozenset[str]


def plan_run(
    project: Project,
    versions: Sequence[PromptVersion],
    *,
    over: Over = Over.LABELLED,
    item_ids: Iterable[int] | None = None,
    max_items: int | None = None,
    share: float = 1.0,
    k: int | None = None,
) -> Plan:
    """`max_items` takes the earliest of the items; of the backlog, the earliest that lack a verdict."""
    k = k or JudgeSettings.of(project).judge_alignment.k_samples
    chosen = None if item_ids is None else sorted(set(item_ids))
    newest = max(chosen) if chosen else Item.objects.aggregate(last=Max("pk", default=0))["last"]
    parts, estimates, cut = [], [], set()
    for version in (prompt_versions.runnable(each, project) for each in versions):
        selection = Selection(version.scheme, over, newest, chosen, share)
        if max_items is not None:
            counted = selection.unjudged(version, k) if over == Over.BACKLOG else selection.items
            if beyond := list(counted.order_by("pk").values_list("pk", flat=True)[max_items : max_items + 1]):
                selection = Selection(version.scheme, over, beyond[0] - 1, chosen, share)
                cut.add(version.scheme)
        estimate = estimate_one(project, version, selection.unjudged(version, k), k)
        if version.predictions.exists():
            estimate.cached = max(0, selection.items.count() - estimate.n_items)
        parts.append((version, selection))
        estimates.append(estimate)
    return Plan(parts, k, combine(estimates), frozenset(cut))


def estimate_run(project: Project, versions: Sequence[PromptVersion], **selection: Any) -> Estimate:
    return plan_run(project, versions, **selection).estimate


def check_plan(project: Project, plan: Plan) -> None:
    if not plan.parts:
        raise Refused("The project has no scheme that a judge can answer. Add a radio, select or likert one.")
    if plan.parts[0][1].over == Over.BACKLOG and not JudgeSettings.of(project).ai_budget.capped:
        raise Refused(NEEDS_CAP)
    check_budget(project, plan.estimate)


def start_run(
    project: Project,
    versions: Sequence[PromptVersion],
    *,
    make_current: bool = False,
    actor: Member | None = None,
    **selection: Any,
) -> Job:
    """Takes `plan_run`'s selection. With `make_current` each version becomes so once it has been run."""
    plan = plan_run(project, versions, **selection)
    return start_plan(
        project, plan, promote=[version for version, _ in plan.parts if make_current], actor=actor
    )


@transaction.atomic
def start_plan(
    project: Project, plan: Plan, *, promote: Sequence[PromptVersion], actor: Member | None
) -> Job:
    """The same run, if it is unfinished, is resumed and returned instead."""
    project.check_open()
    check_plan(project, plan)
    current = dict(CurrentVersion.objects.values_list("scheme", "version"))
    for version, selection in plan.parts:
        # With no version current there is nothing to protect, and the report can fill as the run goes.
        if version.scheme not in current and (version in promote or selection.item_ids is None):
            prompt_versions.make_current(version, actor)
            current[version.scheme] = version.pk
    parts = [
        {
            "version": version.pk,
            "public_id": version.public_id,
            "selection": asdict(selection),
            # A version that someone makes current during the run stays so.
            "replaces": current.get(version.scheme) if version in promote else None,
        }
        for version, selection in plan.parts
    ]
    estimate, key = plan.estimate, fingerprint([parts, plan.k])
    if twin := unfinished_runs(project).filter(key=key).first():
        if twin.status == Status.PAUSED:
            resume_job(twin)
        return twin
    params = {
        "parts": parts,
        # An earlier run that ends first must not keep the later rubric from becoming current.
        "supersedes": [
            part["version"]
            for run in unfinished_runs(project)
            for part in run.params["parts"]
            if promotes(part)
        ],
        "k": plan.k,
        "schemes": [version.scheme for version, _ in plan.parts],
        "trial": bool(plan.cut) or plan.parts[0][1].item_ids is not None,
        "estimate": estimate.model_dump(),
    }
    job = start_job(project, KIND, params, key=key, total=estimate.n_items + estimate.cached, actor=actor)
    names = ", ".join(version.public_id for version, _ in plan.parts)
    log_activity(project, actor, "judge.run", f"Started judging {job.total:,} items with {names}")
    return job


def promotes(part: dict[str, Any]) -> bool:
    """Whether this part of a run is to change the current version."""
    return part["replaces"] not in (None, part["version"])


def step(job: Job) -> Outcome:
    parts, k = job.params["parts"], job.params["k"]
    if "part" not in job.state:
        job.done = cached = job.params["estimate"]["cached"]
        Tally(judged=cached, cached=cached).store(job)
    while (index := job.state.setdefault("part", 0)) < len(parts):
        part = parts[index]
        version, selection = PromptVersion.objects.get(pk=part["version"]), Selection(**part["selection"])
        work = Work([version], selection.unjudged(version, k), k, stop_early=selection.over == Over.BACKLOG)
        if outcome := judge_step(job, work):
            return outcome
        replaceable = [part["replaces"], *job.params["supersedes"]] if promotes(part) else []
        replaced = CurrentVersion.objects.filter(scheme=version.scheme, version__in=replaceable)
        if replaced.exists() and unfinished_runs(job.project).filter(pk=job.pk).exists():
            prompt_versions.make_current(version, job.started_by)
        job.state["part"] += 1
    tally = Tally.of(job)
    # Another run may have judged some of the items before this one reached them.
    if (others := (job.total or 0) - job.done) > 0:
        tally.judged, tally.cached = tally.judged + others, tally.cached + others
        tally.store(job)
    job.total = job.done = max(job.done, job.total or 0)
    if tally.failed:
        return finish(
            f"Calls for {tally.failed:,} of the items failed; run again to retry them. {tally.last_error}"
        )
    return finish()


def unfinished_runs(project: Project, scheme: str | None = None) -> QuerySet[Job]:
    runs = Job.objects.filter(project=project, kind=KIND, status__in=UNFINISHED).order_by("pk")
    return runs if scheme is None else runs.filter(params__schemes__contains=[scheme])


def abandon_stalled_runs(project: Project, model: ModelSettings) -> None:
    """The project has left this model, and going on would only call it again."""
    for job in unfinished_runs(project).filter(Q(status=Status.PAUSED) | Q(retry_at__isnull=False)):
        versions = PromptVersion.objects.filter(pk__in=[part["version"] for part in job.params["parts"]])
        if versions.filter(model=model.identity).exists():
            cancel_job(job)
            Job.objects.filter(pk=job.pk).update(message="The model's settings changed. Start a new run.")
