"""The annotator's REST calls."""

from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.queue import Served, next_assignment, submit
from tenancy.api import Body, ProjectAPIView
from tenancy.roles import Permission


class ServedReply(BaseModel):
    assignment: int
    item: dict[str, Any] = Field(description="The item's id and its displayed fields.")
    badge: str | None
    verdicts: list[dict[str, Any]]


class SubmitBody(Body):
    answers: dict[str, Any]
    note: str = ""
    seconds: float | None = Field(None, description="Time spent. Unless given, the time since it was served.")


class SubmitReply(BaseModel):
    next: ServedReply | None


def describe(served: Served) -> dict[str, Any]:
    return {
        "assignment": served.assignment.pk,
        "item": {**served.data, "id": served.item.external_id},
        "badge": served.badge or None,
        "verdicts": served.verdicts,
    }


class QueueNext(ProjectAPIView):
    permissions = {"POST": Permission.REVIEW}

    @extend_schema(request=None, responses={200: ServedReply, 204: None})
    def post(self, request: Request) -> Response:
        """Lease the next item. Asking again returns the one held; 204 means there is nothing to do."""
        served = next_assignment(self.access)
        return Response(describe(served)) if served else Response(status=204)


class Submit(ProjectAPIView):
    permissions = {"POST": Permission.REVIEW}

    @extend_schema(request=SubmitBody, responses=SubmitReply)
    def post(self, request: Request, assignment: int) -> Response:
        """Store a label and lease the next item. Safe to repeat; other answers make a revision."""
        body = self.body(SubmitBody)
        submit(self.access, assignment, body.answers, body.note, body.seconds)
        served = next_assignment(self.access)
        return Response({"next": describe(served) if served else None})
