"""Potato's /judge_calibration routes. They mean the project's newest study that has started."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from calibration.studies import answers, files, phases, views
from calibration.studies.api import Keys, asked_answers, built_report
from calibration.studies.models import Phase, Study
from calibration.studies.settings import CalibrationSettings, StudySettings
from jobs.models import Status
from tenancy.api import Body, ProjectAPIView
from tenancy.blocks import parse, unsupported_keys
from tenancy.errors import Conflict, Refused
from tenancy.models import Project
from tenancy.responses import encode_json
from tenancy.roles import Permission
from tenancy.sections import ConfigChange


class Restart(Body):
    force_restart: bool | None = None


def progress(study: Study | None) -> dict[str, Any]:
    job = study.job if study else None
    generating = study is not None and study.phase == Phase.GENERATING
    total = study.n_items * sum(map(len, study.versions)) if study else 0
    done = min(job.done, total) if generating and job else total
    return {
        "phase": study.phase if study else Phase.SETUP.value,
        "generating": bool(generating and job and job.status == Status.RUNNING),
        "done_units": done,
        "total_units": total,
        "current_model": ", ".join(study.settings.judge_names) if study and generating else None,
        "results": done,
        # Results are in the database, not in a folder.
        "results_dir": None,
        "results_url": "/judge_calibration/results",
        "error": (job.message or job.status)
        if job and job.status not in (Status.RUNNING, Status.DONE)
        else None,
        "study": study.pk if study else None,
    }


@transaction.atomic
def run_study(settings: StudySettings, change: ConfigChange, *, restart: bool) -> Study:
    """Start a study, unless the newest has these settings and is unfinished."""
    Project.objects.select_for_update(no_key=True).get(pk=change.project.pk)
    latest = phases.latest_study(change.project)
    if latest and latest.phase != Phase.COMPLETED:
        if progress(latest)["generating"]:
            raise Conflict("The models are still answering for the last study. Wait for it, or cancel it.")
        if restart:
            phases.delete_study(latest, change.actor)
        elif latest.frozen_settings == phases.freeze(settings, change):
            if latest.phase == Phase.GENERATING:
                phases.start_study(latest, change.actor)
            return latest
    study = phases.create_study(settings, change)
    phases.start_study(study, change.actor)
    return study


class Run(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}
    schema = None

    def post(self, request: Request) -> Response:
        change = ConfigChange(self.access.project, self.access.member)
        try:
            given = self.body(Keys).root
            restart = parse(Restart, {"force_restart": given.pop("force_restart", None)}).force_restart
            settings = parse(StudySettings, phases.over_project_file(change.project, given))
            study = run_study(settings, change, restart=bool(restart))
        except Refused as refusal:
            refusal.extra.setdefault("errors", refusal.details or [refusal.message])
            raise
        warnings = list(dict.fromkeys([*unsupported_keys(settings), *change.warnings]))
        started = phases.study_numbered(change.project, study.pk)
        return Response({"started": True, "progress": progress(started), "warnings": warnings})


class Latest(ProjectAPIView):
    permissions = {"GET": Permission.READ}
    schema = None

    @property
    def study(self) -> Study | None:
        return phases.latest_study(self.access.project)


class Progress(Latest):
    def get(self, request: Request) -> Response:
        return Response(progress(self.study))


class StudyStatus(Latest):
    def get(self, request: Request) -> Response:
        study, configured = self.study, CalibrationSettings.of(self.access.project).judge_calibration
        names, so_far = (study.settings if study else configured).judge_names, progress(study)
        enabled = configured.enabled or study is not None
        return Response(
            {
                "enabled": enabled,
                "phase": so_far["phase"],
                "n_models": len(names),
                "models": names,
                "progress": so_far,
            }
        )


class Results(Latest):
    def get(self, request: Request) -> HttpResponseBase:
        if (study := self.study) is None:
            return Response(
                {"count": 0, "phase": Phase.SETUP.value, "state_dir": None, "models": [], "results": []}
            )
        asked = asked_answers(request, study)
        withheld = answers.count_withheld(self.access, asked)
        head = {
            "phase": study.phase,
            "state_dir": None,
            "models": study.settings.judge_names,
            "withheld": withheld,
        }

        def chunks() -> Iterator[bytes]:
            yield (
                encode_json(head | ({"note": answers.WHY_WITHHELD} if withheld else {}))[:-1]
                + b',"results":['
            )
            count = 0
            for batch in filter(None, answers.encoded_results(self.access, study, asked)):
                yield b"," * bool(count) + b",".join(batch)
                count += len(batch)
            yield b'],"count":%d}' % count

        return StreamingHttpResponse(chunks(), content_type="application/json")


class Report(Latest):
    permissions = {"GET": Permission.READ, "POST": Permission.MANAGE}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.method == "GET" and request.GET.get("format") != "json":
            return views.latest_report(request)
        return super().dispatch(request, *args, **kwargs)

    def get(self, request: Request) -> Response:
        return Response(files.report_of(self._started()))

    def post(self, request: Request) -> Response:
        return built_report(self.access, self._started())

    def _started(self) -> Study:
        if (study := self.study) is None:
            raise Conflict("No study has been started. POST /judge_calibration/run starts one.")
        return study
