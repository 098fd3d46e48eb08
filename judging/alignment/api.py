"""The report over REST."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from judging.alignment.pairs import Kind, page_of, show
from judging.alignment.replies import AlignmentReport, JudgedPair, pair_reply
from judging.alignment.report import build_report, listed_version
from judging.alignment.views import alignment_reply, selection_in
from tenancy.api import MAX_PAGE_SIZE, PAGE_SIZE, PAGING, Page, ProjectAPIView, whole_number
from tenancy.roles import Permission


class Alignment(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        summary="How far the judge agrees with people",
        parameters=[
            OpenApiParameter("prompt_version", str, description="In place of its scheme's current one."),
            OpenApiParameter("scheme", str, description="Only this scheme."),
        ],
        responses=AlignmentReport,
    )
    def get(self, request: Request) -> Response:
        """The caller is recorded as having seen the verdicts of the disagreements that are listed."""
        return Response(alignment_reply(request._request, self.access))


class JudgedPairs(Page[JudgedPair]):
    count: int
    n_held_out: int


class VersionItems(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        summary="A version's verdicts beside gold",
        parameters=[
            OpenApiParameter("kind", str, enum=[kind.value for kind in Kind]),
            OpenApiParameter("gold", str, description="Only items with this gold label."),
            OpenApiParameter("judged", str, description="Only items that the judge gave this label."),
            *PAGING,
        ],
        responses=JudgedPairs,
    )
    def get(self, request: Request, version: str) -> Response:
        """Audit members are held out. The caller is recorded as having seen the verdicts that are listed."""
        judge = listed_version(version)
        report = build_report(self.access.project, asked=judge, brief=True)
        selection = selection_in(request._request, report)
        limit = whole_number(request._request, "limit", PAGE_SIZE, least=1, most=MAX_PAGE_SIZE)
        pairs, cursor = page_of(
            judge, selection, limit=limit, after=whole_number(request._request, "cursor", 0)
        )
        show(self.access, pairs)
        listed, held_out = selection.counts(report.tally)
        return Response(
            JudgedPairs(
                results=[pair_reply(pair) for pair in pairs],
                next=replace_query_param(request.build_absolute_uri(), "cursor", cursor) if cursor else None,
                count=listed,
                n_held_out=held_out,
            )
        )
