from dataclasses import asdict

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.models import Job, Status
from jobs.progress import await_job
from judging.engine.budget import spent
from judging.engine.estimate import Estimate
from judging.models import Waiting
from judging.runs import arrivals, start
from judging.runs.requests import (
    MAX_ITEMS,
    ArrivalsBody,
    BudgetBody,
    RunRequest,
    preview,
    request_run,
    set_arrivals,
    set_budget,
)
from judging.runs.summary import RunReport, report_of
from judging.settings import JudgeSettings
from tenancy.api import PAGING, Body, Page, ProjectAPIView
from tenancy.blocks import parse
from tenancy.roles import Permission


class Runs(ProjectAPIView):
    permissions = {"GET": Permission.READ, "POST": Permission.MANAGE}

    @extend_schema(operation_id="judge_runs_list", parameters=PAGING, responses=Page[RunReport])
    def get(self, request: Request) -> Response:
        """The judge's runs, newest first. Cancel and resume them as jobs."""
        runs = Job.objects.filter(kind=start.KIND).select_related("project__organisation")
        return self.page(runs, lambda found: [report_of(job) for job in found], newest_first=True)

    @extend_schema(request=RunRequest, responses={202: RunReport})
    def post(self, request: Request) -> Response:
        """Start a run. It is refused with 402 when its estimate would pass a cap."""
        job = request_run(self.access.project, self.body(RunRequest), actor=self.access.member)
        return Response(report_of(job), status=202)


class Run(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(responses=RunReport)
    def get(self, request: Request, job: int) -> Response:
        """A run's progress and spend."""
        return Response(
            report_of(get_object_or_404(Job.objects, pk=job, kind__in=(start.KIND, arrivals.KIND)))
        )


class RunPreview(BaseModel):
    estimate: Estimate
    refusal: str | None = Field(description="Why the run would not start.")


class RunEstimate(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=RunRequest, responses=RunPreview)
    def post(self, request: Request) -> Response:
        """What a run would cost. No model is called."""
        estimate, refusal = preview(self.access.project, self.body(RunRequest))
        return Response(RunPreview(estimate=estimate, refusal=refusal.message if refusal else None))


class Spent(BaseModel):
    calls: int
    unpriced_calls: int = Field(description="Calls that `cost_usd` leaves out, for want of a price.")
    failed_calls: int
    lost_calls: int = Field(description="At most this many timed out or were lost with a worker.")
    lost_cost_usd: float = Field(description="The most that those cost. Both count towards the caps.")
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cost_usd: float


class BudgetReply(BaseModel):
    cap_usd: float | None
    cap_calls: int | None
    prices: dict[str, list[float]]
    spent: Spent


def _budget(view: ProjectAPIView) -> BudgetReply:
    project = view.access.project
    used = spent(project)
    return BudgetReply(
        **JudgeSettings.of(project).ai_budget.model_dump(),
        spent=Spent(**asdict(used), total_tokens=used.input_tokens + used.output_tokens),
    )


class JudgeBudget(ProjectAPIView):
    permissions = {"GET": Permission.READ, "PUT": Permission.MANAGE}

    @extend_schema(responses=BudgetReply)
    def get(self, request: Request) -> Response:
        """The caps, and all that the project has spent."""
        return Response(_budget(self))

    @extend_schema(request=BudgetBody, responses=BudgetReply)
    def put(self, request: Request) -> Response:
        """Replace the caps and prices."""
        set_budget(self.access.project, self.body(BudgetBody), actor=self.access.member)
        return Response(_budget(self))


class ArrivalsReply(BaseModel):
    enabled: bool
    share: float
    waiting: int = Field(description="Verdicts still to be made.")


class JudgeArrivals(ProjectAPIView):
    permissions = {"GET": Permission.READ, "PUT": Permission.MANAGE}

    @extend_schema(responses=ArrivalsReply)
    def get(self, request: Request) -> Response:
        """Whether new items are judged as they arrive."""
        settings = JudgeSettings.of(self.access.project).judge_alignment.arrivals
        return Response(ArrivalsReply(**settings.model_dump(), waiting=Waiting.objects.count()))

    @extend_schema(request=ArrivalsBody, responses=ArrivalsReply)
    def put(self, request: Request) -> Response:
        """Judge all new items, a share of them, or none. The project needs a cap first."""
        set_arrivals(self.access.project, self.body(ArrivalsBody), actor=self.access.member)
        return self.get(request)


class AlignmentRunBody(Body):
    rubrics: dict[str, str] | None = None
    max_per_schema: int | None = Field(None, ge=0, le=MAX_ITEMS, description="0 means all.")


class AlignmentRun(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=AlignmentRunBody, responses={200: RunReport, 202: RunReport})
    def post(self, request: Request) -> Response:
        """Judge the labelled items. It answers 202 if the run has paused or takes more than 20 seconds."""
        body = self.body(AlignmentRunBody)
        asked = parse(RunRequest, {"rubrics": body.rubrics or {}, "max_items": body.max_per_schema or None})
        job = request_run(self.access.project, asked, actor=self.access.member)
        await_job(job)
        return Response(report_of(job), status=200 if job.status == Status.DONE else 202)


class AiCostReply(BudgetReply):
    next_judge_run: Estimate | None = Field(description="Null when no model is connected.")


class AiCost(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(responses=AiCostReply)
    def get(self, request: Request) -> Response:
        """What has been spent, and what judging the labelled items would cost now."""
        project = self.access.project
        estimate = preview(project, RunRequest())[0] if JudgeSettings.of(project).model else None
        return Response(AiCostReply(**dict(_budget(self)), next_judge_run=estimate))
