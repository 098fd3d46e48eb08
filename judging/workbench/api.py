"""The workbench over REST."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from jobs.progress import JobProgress, progress_of
from judging.alignment.replies import VersionAlignment, history_reply, version_reply
from judging.alignment.report import (
    build_report,
    build_reports,
    listed_version,
    reported_scheme,
    reported_schemes,
)
from judging.engine.estimate import Estimate
from judging.models import PromptVersion
from judging.settings import MAX_RUBRIC_LENGTH
from judging.workbench import proposals, rubrics
from judging.workbench.comparison import Change
from judging.workbench.examples import MOST_EXAMPLES
from judging.workbench.models import Method, Proposal, Trial
from judging.workbench.replies import (
    ChangedItem,
    ProposalReply,
    TrialReply,
    VersionComparison,
    comparison_reply,
    outcomes_reply,
    proposal_reply,
    score_of,
    trial_reply,
)
from judging.workbench.views import asked_change, asked_comparison
from tenancy.api import MAX_PAGE_SIZE, PAGE_SIZE, PAGING, Body, Page, ProjectAPIView, whole_number
from tenancy.roles import Permission

MOST_ITEMS = 10**9
COMPARED = [
    OpenApiParameter("after", str, description="A version. The current one unless given."),
    OpenApiParameter(
        "before", str, description="A version. Unless given, the one that `after` was made from."
    ),
    OpenApiParameter("scheme", str, description="Whose current version `after` is. The first unless given."),
]


class VersionHistory(BaseModel):
    results: list[VersionAlignment]


class Versions(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(summary="Every prompt version, with its figures", responses=VersionHistory)
    def get(self, request: Request) -> Response:
        reports = build_reports(self.access.project, reported_schemes(self.access.project))
        return Response(VersionHistory(results=history_reply(reports)))


class MakeCurrent(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="Make a version current", request=None, responses=VersionAlignment)
    def post(self, request: Request, version: str) -> Response:
        rubrics.restore(self.access, chosen := listed_version(version))
        entry = build_report(self.access.project, asked=chosen).shown
        assert entry
        return Response(version_reply(entry))


class Compare(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        summary="Compare two versions on the same items", parameters=COMPARED, responses=VersionComparison
    )
    def get(self, request: Request) -> Response:
        return Response(comparison_reply(asked_comparison(request._request, self.access)[1]))


class ComparedItems(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        summary="The items that a version fixed or broke",
        parameters=[*COMPARED, OpenApiParameter("show", str, enum=[each.value for each in Change]), *PAGING],
        responses=Page[ChangedItem],
    )
    def get(self, request: Request) -> Response:
        """Audit members are held out. The caller is recorded as having seen the verdicts that are listed."""
        plain = request._request
        rows, cursor = asked_comparison(plain, self.access)[1].changed(
            asked_change(plain),
            limit=whole_number(plain, "limit", PAGE_SIZE, least=1, most=MAX_PAGE_SIZE),
            after=whole_number(plain, "cursor", 0),
        )
        following = replace_query_param(request.build_absolute_uri(), "cursor", cursor) if cursor else None
        return Response({"results": outcomes_reply(self.access, rows), "next": following})


class RubricDraft(Body):
    scheme: str = Field("", description="The first judged scheme unless given.")
    rubric: str = Field(max_length=MAX_RUBRIC_LENGTH)
    note: str = Field("", max_length=rubrics.MAX_NOTE_LENGTH)
    base: str = Field("", description="The version whose examples it keeps. The current one unless given.")

    @property
    def base_version(self) -> PromptVersion | None:
        return listed_version(self.base) if self.base else None


class RubricPrice(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="What running a rubric would cost", request=RubricDraft, responses=Estimate)
    def post(self, request: Request) -> Response:
        body = self.body(RubricDraft)
        scheme = reported_scheme(self.access.project, body.scheme).name
        return Response(rubrics.price_rubric(self.access, scheme, body.rubric, body.base_version))


class RubricRun(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(
        summary="Run a rubric and make it current", request=RubricDraft, responses={202: JobProgress}
    )
    def post(self, request: Request) -> Response:
        body = self.body(RubricDraft)
        scheme = reported_scheme(self.access.project, body.scheme).name
        job = rubrics.run_rubric(self.access, scheme, body.rubric, body.note, body.base_version)
        return Response(progress_of(job), 202)


class NewTrial(RubricDraft):
    items: int = Field(rubrics.TRIAL_ITEMS, ge=1, le=rubrics.MOST_TRIAL_ITEMS)


class Trials(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="Try a rubric on a few items", request=NewTrial, responses={202: TrialReply})
    def post(self, request: Request) -> Response:
        body = self.body(NewTrial)
        scheme = reported_scheme(self.access.project, body.scheme).name
        trial = rubrics.try_rubric(self.access, scheme, body.rubric, body.note, body.base_version, body.items)
        return Response(trial_reply(self.access, trial), 202)


class TrialDetail(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(summary="A trial's results", responses=TrialReply)
    def get(self, request: Request, trial: int) -> Response:
        return Response(trial_reply(self.access, get_object_or_404(Trial.objects, pk=trial)))


class NewProposal(Body):
    scheme: str = Field("", description="The first judged scheme unless given.")
    method: Method
    examples: int = Field(proposals.EXAMPLES, ge=1, le=MOST_EXAMPLES)
    max_items: int | None = Field(None, ge=1, le=MOST_ITEMS, description="How many labelled items score it.")


class Proposals(ProjectAPIView):
    permissions = {"GET": Permission.READ, "POST": Permission.MANAGE}

    @extend_schema(
        operation_id="proposals_list",
        summary="Automatic improvements",
        parameters=PAGING,
        responses=Page[ProposalReply],
    )
    def get(self, request: Request) -> Response:
        rows = Proposal.objects.select_related("base", "version", "job__project__organisation")
        return self.page(rows, lambda found: [proposal_reply(each) for each in found], newest_first=True)

    @extend_schema(
        summary="Start an automatic improvement", request=NewProposal, responses={202: ProposalReply}
    )
    def post(self, request: Request) -> Response:
        body = self.body(NewProposal)
        scheme = reported_scheme(self.access.project, body.scheme).name
        proposal = proposals.propose(
            self.access, scheme, body.method, examples=body.examples, max_items=body.max_items
        )
        return Response(proposal_reply(proposal), 202)


class ProposalDetail(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(summary="A proposal and its score", responses=ProposalReply)
    def get(self, request: Request, proposal: int) -> Response:
        found = get_object_or_404(Proposal.objects, pk=proposal)
        reply, score = proposal_reply(found), score_of(self.access, found)
        reply.comparison = comparison_reply(score) if score else None
        return Response(reply)


class AcceptProposal(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="Make a proposal's version current", request=None, responses=ProposalReply)
    def post(self, request: Request, proposal: int) -> Response:
        proposals.accept(self.access, found := get_object_or_404(Proposal.objects, pk=proposal))
        return Response(proposal_reply(found))


class DismissProposal(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="Turn a proposal down", request=None, responses=ProposalReply)
    def post(self, request: Request, proposal: int) -> Response:
        proposals.dismiss(self.access, found := get_object_or_404(Proposal.objects, pk=proposal))
        return Response(proposal_reply(found))
