"""The REST twins of the review page. Each call is about the caller's own work."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import queue
from annotation.api import SubmitBody, SubmitReply, describe
from annotation.labels import own_labels, revise
from annotation.leases import renew
from annotation.models import Assignment, Label
from annotation.review.flags import raise_flag
from annotation.review.own import own_assignments, own_item, own_skips
from annotation.review.progress import MOST_COUNTED, progress_of
from annotation.settings import TaskSettings
from tenancy.api import PAGING, Body, Page, ProjectAPIView
from tenancy.errors import NotFound
from tenancy.roles import Permission


class SkipBody(Body):
    reason: str = ""


class OwnFlagBody(Body):
    item: str
    reason: str = ""


class RevisionBody(SubmitBody):
    item: str
    seconds: float | None = None


class OwnFlagReply(BaseModel):
    item: str
    reason: str
    created_at: datetime


class OwnSkipReply(OwnFlagReply):
    assignment: int = Field(description="Submit it to label the item after all.")
    title: str


class OwnLabelReply(BaseModel):
    item: str
    title: str
    answers: dict[str, Any]
    note: str
    created_at: datetime


class LeaseReply(BaseModel):
    held: bool = Field(description="False once the lease has ended. Answers count while the item has room.")


class OwnProgressReply(BaseModel):
    labelled: int
    left: int = Field(description=f"Counted up to {MOST_COUNTED}.")
    more: bool = Field(description="Whether there are more than `left`.")
    has_work: bool


class OwnTaskReply(BaseModel):
    name: str
    guidelines: str = Field(description="Markdown.")
    schemes: list[dict[str, Any]]


class Skip(ProjectAPIView):
    permissions = {"POST": Permission.REVIEW}

    @extend_schema(summary="Skip an item and lease the next", request=SkipBody, responses=SubmitReply)
    def post(self, request: Request, assignment: int) -> Response:
        queue.skip(self.access, assignment, self.body(SkipBody).reason)
        served = queue.next_assignment(self.access)
        return Response({"next": describe(served) if served else None})


class Renew(ProjectAPIView):
    permissions = {"POST": Permission.REVIEW}

    @extend_schema(summary="Extend a lease", request=None, responses=LeaseReply)
    def post(self, request: Request, assignment: int) -> Response:
        held = renew(self.access, assignment)
        if not held and not own_assignments(self.access).filter(pk=assignment).exists():
            raise NotFound("You have no such assignment in this project.")
        return Response({"held": held})


class OwnFlags(ProjectAPIView):
    permissions = {"POST": Permission.REVIEW}

    @extend_schema(summary="Flag an item for a manager", request=OwnFlagBody, responses=OwnFlagReply)
    def post(self, request: Request) -> Response:
        body = self.body(OwnFlagBody)
        flag = raise_flag(self.access, own_item(self.access, external_id=body.item), body.reason)
        return Response(OwnFlagReply(item=body.item, reason=flag.reason, created_at=flag.created_at))


class OwnLabels(ProjectAPIView):
    permissions = {"GET": Permission.REVIEW, "PUT": Permission.REVIEW}

    @extend_schema(summary="List your labels, newest first", parameters=PAGING, responses=Page[OwnLabelReply])
    def get(self, request: Request) -> Response:
        rows = own_labels(self.access).select_related("item")
        return self.page(rows, lambda labels: list(map(_label, labels)), newest_first=True)

    @extend_schema(summary="Revise your label", request=RevisionBody, responses=OwnLabelReply)
    def put(self, request: Request) -> Response:
        body = self.body(RevisionBody)
        item = own_item(self.access, external_id=body.item)
        return Response(_label(revise(self.access, item, body.answers, body.note, body.seconds)))


class OwnSkips(ProjectAPIView):
    permissions = {"GET": Permission.REVIEW}

    @extend_schema(summary="List your skips, newest first", parameters=PAGING, responses=Page[OwnSkipReply])
    def get(self, request: Request) -> Response:
        rows = own_skips(self.access).select_related("item")
        return self.page(rows, lambda skips: list(map(_skip, skips)), newest_first=True)


class OwnProgress(ProjectAPIView):
    permissions = {"GET": Permission.REVIEW}

    @extend_schema(summary="Your progress, and whether work is waiting", responses=OwnProgressReply)
    def get(self, request: Request) -> Response:
        # First, because it returns abandoned items to the queue.
        has_work = queue.has_work(self.access)
        return Response({**asdict(progress_of(self.access)), "has_work": has_work})


class OwnTask(ProjectAPIView):
    permissions = {"GET": Permission.REVIEW}

    @extend_schema(summary="The questions and guidelines", responses=OwnTaskReply)
    def get(self, request: Request) -> Response:
        settings = TaskSettings.of(self.access.project)
        return Response(
            {
                "name": self.access.project.name,
                "guidelines": settings.annotation_guidelines,
                "schemes": settings.annotation_schemes,
            }
        )


def _label(label: Label) -> OwnLabelReply:
    return OwnLabelReply(
        item=label.item.external_id,
        title=label.item.title,
        answers=label.answers,
        note=label.note,
        created_at=label.created_at,
    )


def _skip(skip: Assignment) -> OwnSkipReply:
    return OwnSkipReply(
        assignment=skip.pk,
        item=skip.item.external_id,
        title=skip.item.title,
        reason=skip.skip_reason,
        created_at=skip.created_at,
    )
