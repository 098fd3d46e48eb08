"""The routes that traces are sent to, at Potato's paths and in the REST API."""

from typing import Any, Literal

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.body import read_body
from ingestion.decoding import decode_json
from ingestion.push import otlp, tally
from ingestion.push.models import WaitingSpans
from ingestion.push.receiving import FORMATS, receive
from ingestion.push.waiting import receive_spans
from ingestion.report import Report
from ingestion.settings import IngestionSettings
from tenancy.api import ProjectAPIView
from tenancy.errors import Conflict, Refused
from tenancy.responses import json_response
from tenancy.roles import Permission

PROTOBUF = "application/x-protobuf"
# gRPC's codes, which google.rpc.Status uses, by HTTP status.
_RPC_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 409: 9, 413: 8, 429: 8, 503: 14, 507: 8}


class PushReceipt(Report):
    status: Literal["accepted"]
    # Of the first trace.
    trace_id: str | None
    steps: int
    ingested: int
    trace_ids: list[str]


class OtlpReceipt(BaseModel):
    status: Literal["accepted"]
    ingested: int
    trace_ids: list[str]
    partialSuccess: dict[str, Any] | None = None


class PushStatus(BaseModel):
    enabled: bool
    stats: tally.PushTally
    # Traces whose spans are waiting for their root.
    waiting: int


class _PushView(ProjectAPIView):
    permissions = {"POST": Permission.INGEST}

    def read(self, request: Request) -> bytes:
        if not IngestionSettings.of(self.access.project).trace_ingestion.enabled:
            raise Conflict("This project takes no traces: trace_ingestion.enabled is false.")
        return read_body(request._request)

    def handle_exception(self, exc: Exception) -> HttpResponse:  # type: ignore[override]
        if isinstance(exc, Refused) and hasattr(self, "access"):
            tally.count(self.access.project, 0, 1, exc.message)
        return super().handle_exception(exc)


class Webhook(_PushView):
    form = "auto"

    @extend_schema(
        request={
            "application/json": {
                "oneOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]
            }
        },
        parameters=[OpenApiParameter("format", str, enum=FORMATS, description="Detected unless given.")],
        responses=PushReceipt,
    )
    def post(self, request: Request) -> HttpResponse:
        """Send one trace or many, as plain JSON or as LangSmith runs."""
        project = self.access.project
        receipt = receive(project, self.read(request), request._request.GET.get("format") or self.form)
        report, steps = receipt.report, receipt.steps
        tally.count(
            project, len(steps), report.n_rejected, report.rejected[0].reason if report.rejected else ""
        )
        return json_response(receipt.reply())


class Otlp(_PushView):
    # Potato's fields, which OTLP's own path leaves out because strict clients refuse them.
    lists_traces = True

    @extend_schema(request={"application/json": OpenApiTypes.OBJECT}, responses=OtlpReceipt)
    def post(self, request: Request) -> HttpResponse:
        """Send spans as an OTLP/HTTP export request, in JSON or in protobuf."""
        body = self.read(request)
        export = otlp.read_protobuf(body) if self._in_protobuf else otlp.read_json(decode_json(body).value)
        receive_spans(self.access.project, export.traces)
        tally.count(self.access.project, len(export.traces), export.rejected_spans, export.problem)
        if self._in_protobuf:
            return HttpResponse(
                otlp.protobuf_reply(export.rejected_spans, export.problem), content_type=PROTOBUF
            )
        reply: dict[str, Any] = {}
        if self.lists_traces:
            reply = {"status": "accepted", "ingested": len(export.traces), "trace_ids": list(export.traces)}
        if export.problem:
            reply["partialSuccess"] = {"rejectedSpans": export.rejected_spans, "errorMessage": export.problem}
        return json_response(reply)

    @property
    def _in_protobuf(self) -> bool:
        return "protobuf" in self.request.META.get("CONTENT_TYPE", "").lower()

    def handle_exception(self, exc: Exception) -> HttpResponse:  # type: ignore[override]
        """OTLP's failures are a google.rpc.Status, in the request's encoding."""
        response = super().handle_exception(exc)
        reply = decode_json(response.content).value
        code, message = (
            _RPC_CODES.get(response.status_code, 2),
            ": ".join([reply["error"], *reply["details"]]),
        )
        if self._in_protobuf:
            response.content, response["Content-Type"] = otlp.protobuf_status(code, message), PROTOBUF
        elif not self.lists_traces:
            response.content = json_response(
                {"code": code, "message": message, "error": reply["error"]}
            ).content
        return response


class Status(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(responses=PushStatus)
    def get(self, request: Request) -> Response:
        """How many traces have been pushed, and the last refusal."""
        project = self.access.project
        return Response(
            PushStatus(
                enabled=IngestionSettings.of(project).trace_ingestion.enabled,
                stats=tally.tally_of(project),
                waiting=WaitingSpans.objects.values("trace_id").distinct().count(),
            )
        )
