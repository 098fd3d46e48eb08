"""The learned queue's page and REST calls."""

from datetime import datetime
from typing import Any, Literal

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.schemes import Scheme
from annotation.settings import Strategy, TaskSettings
from jobs.models import UNFINISHED, Job
from stats.figure import Figure
from stats.ranking import MIN_LABELS
from tenancy.access import Access
from tenancy.api import Body, ProjectAPIView
from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.sections import update_config
from tenancy.views import manager_page, project_view
from triage.learned.learning import KIND
from triage.learned.models import LearnedRanking
from triage.learned.settings import LearnedQueue, LearnedQueueSettings


class LearnedQueueBody(Body):
    enabled: bool = True
    target: Literal["failures", "judge_errors"] = "failures"
    scheme: str = ""
    failure_labels: list[str] = []


class LearnedQueueReply(LearnedQueueBody):
    trained_on: int = Field(
        description="Labels that it learnt from. At 0 it follows the judges' verdicts alone."
    )
    lift: Figure | None = Field(
        description="How many times as common the target is in its top fifth, on audit labels."
    )
    fitted_at: datetime | None


def describe(project: Project) -> LearnedQueueReply:
    queue = LearnedQueueSettings.of(project).learned_queue or LearnedQueue(enabled=False)
    ranking = LearnedRanking.objects.defer("ranker").first()
    return LearnedQueueReply(
        **queue.model_dump(include=set(LearnedQueueBody.model_fields)),
        trained_on=ranking.trained_on if ranking else 0,
        lift=ranking.lift if ranking else None,
        fitted_at=ranking.fitted_at if ranking else None,
    )


def _save(access: Access, body: LearnedQueueBody) -> None:
    update_config(access.project, {"learned_queue": body.model_dump()}, actor=access.member)


class LearnedQueueCall(ProjectAPIView):
    permissions = {"GET": Permission.READ, "PUT": Permission.MANAGE}

    @extend_schema(summary="The learned queue and its lift", responses=LearnedQueueReply)
    def get(self, request: Request) -> Response:
        return Response(describe(self.access.project).model_dump(mode="json"))

    @extend_schema(summary="Set up the learned queue", request=LearnedQueueBody, responses=LearnedQueueReply)
    def put(self, request: Request) -> Response:
        _save(self.access, self.body(LearnedQueueBody))
        return self.get(request)


@project_view(Permission.READ, post=Permission.MANAGE)
def learned_queue_page(request: HttpRequest, access: Access) -> HttpResponse:
    project, mistake = access.project, ""
    task = TaskSettings.of(project)
    schemes = [scheme for scheme in task.annotation_schemes if scheme.options]
    if request.method == "POST":
        scheme = request.POST.get("scheme", "")
        sent = {
            "enabled": "off" not in request.POST,
            "target": request.POST.get("target", "failures"),
            "scheme": scheme,
            "failure_labels": request.POST.getlist(f"failures.{scheme}"),
        }
        try:
            _save(access, parse(LearnedQueueBody, sent, what="The form"))
        except Refused as refusal:
            mistake = str(refusal)
        else:
            messages.success(
                request, "The learned queue is on." if sent["enabled"] else "The learned queue is off."
            )
            return redirect(project.url("learned-queue"))
    queue = describe(project)
    context: dict[str, Any] = {
        "queue": queue,
        "schemes": [(scheme, _ticked(project, scheme)) for scheme in schemes],
        "mistake": mistake,
        "min_labels": MIN_LABELS,
        "has_effect": task.strategy is Strategy.PRIORITY,
        "job": Job.objects.filter(kind=KIND, status__in=UNFINISHED).first(),
    }
    return manager_page(
        request, "learned/page.html", context, title="Learned queue", status=400 if mistake else 200
    )


def _ticked(project: Project, scheme: Scheme) -> list[tuple[str, bool]]:
    queue = LearnedQueueSettings.of(project).learned_queue
    try:
        failures = (queue if queue and queue.scheme in ("", scheme.name) else LearnedQueue()).failures_in(
            scheme
        )
    except Refused:
        failures = set()
    names = [option.name for option in scheme.options]
    return [(name, (scheme.clean(name) if scheme.categories else name) in failures) for name in names]
