"""What a manager may ask of runs, whether from a page, the REST API or Potato's route."""

from typing import Annotated, Any

from django.db import transaction
from pydantic import ConfigDict, Field

from annotation.models import Item
from annotation.schemes.base import quote
from jobs.models import Job
from judging.connections import NoModel
from judging.engine.estimate import Estimate
from judging.runs.start import Over, Plan, check_plan, plan_run, start_plan
from judging.settings import MAX_RUBRIC_LENGTH, MAX_SAMPLES, Arrivals, Budget, JudgeSettings, judged_schemes
from judging.versions import version_named, working_version
from tenancy.api import Body
from tenancy.errors import Refused
from tenancy.models import Member, Project
from tenancy.sections import update_config

MAX_ITEMS = 10**9


class RunRequest(Body):
    over: Over = Over.LABELLED
    schemes: list[str] = Field([], max_length=100, description="Unless given, all that the project judges.")
    rubrics: dict[str, Annotated[str, Field(max_length=MAX_RUBRIC_LENGTH)]] = Field(
        {}, description="By scheme. Each becomes current once it has judged all of the labelled items."
    )
    versions: list[str] = Field([], max_length=100, description="Run these instead. None becomes current.")
    items: list[str] | None = Field(
        None, max_length=100_000, description="Judge only the items with these ids."
    )
    max_items: int | None = Field(None, ge=1, le=MAX_ITEMS, description="For each scheme.")
    share: float = Field(1.0, gt=0, le=1)
    k: int | None = Field(None, ge=1, le=MAX_SAMPLES, description="Samples of each item.")


def _plan(project: Project, asked: RunRequest, actor: Member | None) -> Plan:
    if asked.versions and (asked.rubrics or asked.schemes):
        raise Refused("Give versions, or schemes and rubrics, but not both.")
    if JudgeSettings.of(project).model is None:
        raise NoModel(project)
    versions = [version_named(name) for name in dict.fromkeys(asked.versions)]
    if not versions:
        schemes = asked.schemes or [scheme.name for scheme in judged_schemes(project)]
        for scheme in dict.fromkeys([*schemes, *asked.rubrics]):
            versions.append(working_version(project, scheme, rubric=asked.rubrics.get(scheme), author=actor))
    return plan_run(
        project,
        versions,
        over=asked.over,
        item_ids=None if asked.items is None else _named(asked.items),
        max_items=asked.max_items,
        share=asked.share,
        k=asked.k,
    )


def _named(names: list[str]) -> list[int]:
    found = dict(Item.objects.filter(external_id__in=names).values_list("external_id", "pk"))
    if missing := [name for name in names if name not in found]:
        raise Refused(f"There is no item {quote(missing[0])}.")
    return list(found.values())


@transaction.atomic
def preview(project: Project, asked: RunRequest) -> tuple[Estimate, Refused | None]:
    """What the run would cost, and why it would be refused. No version is left behind."""
    plan, refusal = _plan(project, asked, None), None
    try:
        check_plan(project, plan)
    except Refused as problem:
        refusal = problem
    transaction.set_rollback(True)
    return plan.estimate, refusal


@transaction.atomic
def request_run(project: Project, asked: RunRequest, *, actor: Member | None) -> Job:
    plan = _plan(project, asked, actor)
    whole = asked.over == Over.LABELLED and asked.items is None and asked.share == 1 and not asked.versions
    promote = [version for version, _ in plan.parts if whole and version.scheme not in plan.cut]
    return start_plan(project, plan, promote=promote, actor=actor)


class BudgetBody(Budget):
    model_config = ConfigDict(extra="forbid")


class ArrivalsBody(Arrivals):
    model_config = ConfigDict(extra="forbid")


def set_budget(project: Project, budget: Budget, *, actor: Member | None) -> None:
    update_config(project, {"ai_budget": budget.model_dump(mode="json", exclude_defaults=True)}, actor=actor)


def set_arrivals(project: Project, arrivals: Arrivals, *, actor: Member | None) -> None:
    if arrivals.enabled and JudgeSettings.of(project).model is None:
        raise NoModel(project)
    alignment: dict[str, Any] = project.config.get("judge_alignment", {})
    update_config(project, {"judge_alignment": alignment | {"arrivals": arrivals.model_dump()}}, actor=actor)
