"""Studies in the REST API."""

from typing import Any

from django.db import transaction
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field, RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from calibration.studies import answers, files, phases
from calibration.studies.answers import StudyResult
from calibration.studies.models import Phase, Study
from calibration.studies.progress import StudyDetail, StudySummary, detail_of, summary_of
from calibration.studies.settings import StudySettings
from jobs.models import Status
from jobs.progress import await_job
from judging.engine.estimate import Estimate
from tenancy.access import Access
from tenancy.api import PAGING, Body, Page, ProjectAPIView
from tenancy.blocks import parse, refusal_of, unsupported_keys
from tenancy.errors import Conflict
from tenancy.roles import Permission
from tenancy.sections import ConfigChange
from tenancy.text import clean_text

READ, MANAGE = Permission.READ, Permission.MANAGE


class Keys(RootModel[dict[str, Any]]):
    pass


class NewStudy(StudySettings):
    """Keys that are left out come from the project file's `judge_calibration`."""

    name: str = Field("", max_length=200)
    start: bool = Field(False, description="Start at once, without a look at the cost.")


class StudyCost(BaseModel):
    per_model: dict[str, Estimate]


class StudyReport(BaseModel):
    built: bool
    report: dict[str, Any] | None
    progress_url: str | None = None


class StudyResults(Page[StudyResult]):
    withheld: int = Field(description=answers.WHY_WITHHELD)


class ChosenModel(Body):
    model: str


class AdoptedJudge(BaseModel):
    model: str
    prompt_version_by_schema: dict[str, str]


class StudyView(ProjectAPIView):
    def study(self, pk: int) -> Study:
        return phases.study_numbered(self.access.project, pk)


class Studies(ProjectAPIView):
    permissions = {"GET": READ, "POST": MANAGE}

    @extend_schema(
        operation_id="studies_list",
        summary="List studies",
        parameters=PAGING,
        responses={200: Page[StudySummary]},
    )
    def get(self, request: Request) -> Response:
        studies = Study.objects.select_related("job", "project__organisation").defer("report")
        return self.page(studies, lambda found: [summary_of(study) for study in found], newest_first=True)

    @extend_schema(summary="Set up a study", request=NewStudy, responses={201: StudyDetail})
    def post(self, request: Request) -> Response:
        project, member = self.access.project, self.access.member
        given = parse(NewStudy, phases.over_project_file(project, self.body(Keys).root))
        if unknown := [line.replace(" and was ignored", "") for line in unsupported_keys(given)]:
            raise refusal_of("The request", unknown)
        change = ConfigChange(project, member)
        with transaction.atomic():
            study = phases.create_study(given, change, given.name)
            if given.start:
                phases.start_study(study, member)
        return Response(detail_of(study).model_copy(update={"warnings": change.warnings}), 201)


class OneStudy(StudyView):
    permissions = {"GET": READ, "DELETE": MANAGE}

    @extend_schema(summary="Read a study and its progress", responses={200: StudyDetail})
    def get(self, request: Request, study: int) -> Response:
        return Response(detail_of(self.study(study)))

    @extend_schema(summary="Delete a study, keeping people's labels", responses={204: None})
    def delete(self, request: Request, study: int) -> Response:
        phases.delete_study(self.study(study), self.access.member)
        return Response(status=204)


class Cost(StudyView):
    permissions = {"GET": MANAGE}

    @extend_schema(summary="Estimate what starting a study would cost", responses={200: StudyCost})
    def get(self, request: Request, study: int) -> Response:
        found = self.study(study)
        if found.phase != Phase.SETUP:
            raise Conflict(f"{found.name} has been started already.")
        return Response(StudyCost(per_model=phases.estimate_study(found)))


def _action(summary: str, act: Any) -> Any:
    class Action(StudyView):
        permissions = {"POST": MANAGE}

        @extend_schema(summary=summary, request=None, responses={200: StudyDetail})
        def post(self, request: Request, study: int) -> Response:
            act(self.study(study), self.access.member)
            return Response(detail_of(self.study(study)))

    return Action


Start = _action("Start a study, or resume it", phases.start_study)
Reopen = _action("Serve the rest of a study's sample", phases.reopen)
StepAside = _action("Give up labelling for a study, to see its answers", phases.step_aside)


def built_report(access: Access, study: Study) -> Response:
    phases.request_report(study, access.member)
    job = study.job
    assert job is not None
    if not await_job(job):
        return Response(
            StudyReport(built=False, report=None, progress_url=study.project.url("api-job", job.pk)), 202
        )
    if job.status != Status.DONE:
        raise Conflict(f"The report was not built. {job.message or 'It was cancelled.'}")
    return Response(
        StudyReport(built=True, report=files.report_of(phases.study_numbered(study.project, study.pk)))
    )


class Report(StudyView):
    permissions = {"GET": READ, "POST": MANAGE}

    @extend_schema(summary="Read a study's report", responses={200: StudyReport})
    def get(self, request: Request, study: int) -> Response:
        report = self.study(study).report
        return Response(StudyReport(built=report is not None, report=report))

    @extend_schema(
        summary="End the labelling and build the report",
        request=None,
        responses={200: StudyReport, 202: StudyReport},
    )
    def post(self, request: Request, study: int) -> Response:
        return built_report(self.access, self.study(study))


def asked_answers(request: Request, study: Study) -> Any:
    model, item = (clean_text(request.GET.get(name, "")) for name in ("model", "instance_id"))
    return answers.answers_of(study, model=model, item=item)


class Results(StudyView):
    permissions = {"GET": READ}

    @extend_schema(
        summary="List the models' answers",
        description="Labels that you make on these items afterwards are not blind.",
        parameters=[*PAGING, OpenApiParameter("model", str), OpenApiParameter("instance_id", str)],
        responses={200: StudyResults},
    )
    def get(self, request: Request, study: int) -> Response:
        found = self.study(study)
        asked = asked_answers(request, found)
        page = self.page(
            answers.visible(self.access, asked),
            lambda rows: answers.results(self.access, found, rows),
            besides=["model", "instance_id"],
        )
        page.data["withheld"] = answers.count_withheld(self.access, asked)
        return page


class File(StudyView):
    permissions = {"GET": READ}

    @extend_schema(
        summary="Download one of a study's files",
        parameters=[OpenApiParameter("name", str, OpenApiParameter.PATH, enum=list(files.CONTENT_TYPES))],
        responses={(200, kind.partition(";")[0]): OpenApiTypes.ANY for kind in files.CONTENT_TYPES.values()},
    )
    def get(self, request: Request, study: int, name: str) -> HttpResponseBase:
        return files.download(self.access, self.study(study), name)


class Judge(StudyView):
    permissions = {"POST": MANAGE}

    @extend_schema(
        summary="Make a study's model the project's judge", request=ChosenModel, responses={200: AdoptedJudge}
    )
    def post(self, request: Request, study: int) -> Response:
        found, model = self.study(study), self.body(ChosenModel).model
        versions = phases.adopt(found, model, self.access.member)
        by_scheme = {version.scheme: version.public_id for version in versions}
        return Response(AdoptedJudge(model=model, prompt_version_by_schema=by_scheme))
