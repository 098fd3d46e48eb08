"""Langfuse sources and the write-back in the REST API."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from ingestion.langfuse import sources, writeback
from ingestion.langfuse.models import LangfuseSource
from ingestion.langfuse.server import LangfuseServer
from ingestion.langfuse.settings import LangfuseSettings, WritebackSettings
from ingestion.langfuse.status import LangfuseSourceStatus, WritebackStatus, status_of, writeback_status
from tenancy.api import PAGING, Body, Page, ProjectAPIView
from tenancy.blocks import Block, unsupported_keys
from tenancy.errors import Refused
from tenancy.roles import Permission


class LangfuseChanges(LangfuseSettings):
    """Any of a source's keys. A new `api_url` needs `secret_key` again."""

    public_key: str = Field("", max_length=200)


class BackfillRequest(Body):
    since: datetime


class WritebackRetried(BaseModel):
    retried: int


class _LangfuseView(ProjectAPIView):
    def changes(self, model: type[Block]) -> Mapping[str, Any]:
        block = self.body(model)
        if unknown := next(unsupported_keys(block), None):
            raise Refused(unknown.replace("is not supported and was ignored", "is not a known key"))
        return block.model_dump(mode="json", exclude_unset=True)

    def describe(self, source: LangfuseSource, status: int = 200) -> Response:
        return Response(status_of(source, self.access.project), status=status)

    def save(self, source: LangfuseSource | None, model: type[Block]) -> LangfuseSource:
        return sources.save_source(self.access.project, source, self.changes(model), actor=self.access.member)


class SourceList(_LangfuseView):
    permissions = {"GET": Permission.READ, "POST": Permission.MANAGE}

    @extend_schema(operation_id="sources_list", parameters=PAGING, responses=Page[LangfuseSourceStatus])
    def get(self, request: Request) -> Response:
        """Langfuse sources, each with its last poll, lag, counts and last error."""
        found = LangfuseSource.objects.defer("secret_key")
        return self.page(found, lambda rows: [status_of(row, self.access.project) for row in rows])

    @extend_schema(request=LangfuseSettings, responses={201: LangfuseSourceStatus})
    def post(self, request: Request) -> Response:
        """Add a Langfuse source. Polling starts at once."""
        return self.describe(self.save(None, LangfuseSettings), 201)


class SourceDetail(_LangfuseView):
    permissions = {"GET": Permission.READ, "PATCH": Permission.MANAGE, "DELETE": Permission.MANAGE}

    @extend_schema(responses=LangfuseSourceStatus)
    def get(self, request: Request, source: int) -> Response:
        """One Langfuse source."""
        return self.describe(sources.source_numbered(source))

    @extend_schema(request=LangfuseChanges, responses=LangfuseSourceStatus)
    def patch(self, request: Request, source: int) -> Response:
        """Change a source's keys, filters or mapping of scores, or pause it."""
        return self.describe(self.save(sources.source_numbered(source), LangfuseChanges))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, source: int) -> Response:
        """Remove a source. Its items stay."""
        sources.remove_source(sources.source_numbered(source), actor=self.access.member)
        return Response(status=204)


class SourceTrial(_LangfuseView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(operation_id="sources_test_new", request=LangfuseSettings, responses=LangfuseServer)
    def post(self, request: Request) -> Response:
        """Test an address and keys without saving them."""
        changes = self.changes(LangfuseSettings)
        return Response(sources.try_source(self.access.project, None, changes, actor=self.access.member))


class SourceTest(_LangfuseView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=None, responses=LangfuseServer)
    def post(self, request: Request, source: int) -> Response:
        """Test a saved source."""
        found = sources.source_numbered(source)
        return Response(sources.try_source(self.access.project, found, {}, actor=self.access.member))


class SourcePoll(_LangfuseView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=None, responses={202: LangfuseSourceStatus})
    def post(self, request: Request, source: int) -> Response:
        """Poll now, without waiting for the interval."""
        sources.poll_now(found := sources.source_numbered(source))
        return self.describe(found, 202)


class SourceBackfill(_LangfuseView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=BackfillRequest, responses={202: LangfuseSourceStatus})
    def post(self, request: Request, source: int) -> Response:
        """Read everything from a time on again. Nothing is doubled."""
        found, since = sources.source_numbered(source), self.body(BackfillRequest).since
        sources.backfill(
            found, since if since.tzinfo else since.replace(tzinfo=UTC), actor=self.access.member
        )
        return self.describe(found, 202)


class Writeback(_LangfuseView):
    permissions = {"GET": Permission.READ, "PATCH": Permission.MANAGE}

    @extend_schema(responses=WritebackStatus)
    def get(self, request: Request) -> Response:
        """The write-back's settings, and how many scores are in each state."""
        return Response(writeback_status(self.access.project))

    @extend_schema(request=WritebackSettings, responses=WritebackStatus)
    def patch(self, request: Request) -> Response:
        """Turn the write-back on or off, or change it."""
        sources.configure_writeback(
            self.access.project, self.changes(WritebackSettings), actor=self.access.member
        )
        return self.get(request)


class WritebackRetry(_LangfuseView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=None, responses=WritebackRetried)
    def post(self, request: Request) -> Response:
        """Send again the scores that failed or have not been seen in Langfuse."""
        retried = writeback.retry_outbox()
        sources.poll_all()
        return Response(WritebackRetried(retried=retried))
