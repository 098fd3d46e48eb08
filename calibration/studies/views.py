"""The managers' pages for studies."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from calibration.studies import files, phases
from calibration.studies.forms import StudyForm
from calibration.studies.labels import labelled_since
from calibration.studies.lane import servable
from calibration.studies.models import Phase, Study
from calibration.studies.presentation import report_context
from calibration.studies.progress import labelling_of
from calibration.studies.sampling import sample_size
from calibration.studies.settings import CalibrationSettings, StudyModel, StudySettings
from judging.engine.budget import check_budget
from judging.engine.estimate import combine
from judging.settings import JudgeSettings
from judging.versions import current_versions
from tenancy.access import Access
from tenancy.api import whole_number
from tenancy.blocks import parse
from tenancy.errors import NotFound, Refused
from tenancy.models import Member, Project
from tenancy.roles import Permission
from tenancy.sections import ConfigChange
from tenancy.views import manager_page, project_view

STUDIES_ON_A_PAGE = 50


@project_view(Permission.READ)
def studies(request: HttpRequest, access: Access) -> HttpResponse:
    newest_first = Study.objects.select_related("job").defer("report").order_by("-pk")
    page = Paginator(newest_first, STUDIES_ON_A_PAGE).get_page(request.GET.get("page"))
    return manager_page(request, "studies/list.html", {"page": page}, title="Studies")


def _defaults(project: Project) -> StudySettings:
    """The project file's study, else one of the project's own model and rubric."""
    settings, model = CalibrationSettings.of(project).judge_calibration, JudgeSettings.of(project).model
    if settings.models:
        return settings
    wordings = {
        "\n\n".join(filter(None, [each.prompt, each.rubric])) for each in current_versions(project).values()
    }
    prompt = settings.prompt or (wordings.pop() if len(wordings) == 1 else "")
    models = (StudyModel(**model.model_dump()),) if model else ()
    return settings.model_copy(update={"models": models, "prompt": prompt})


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def wizard(request: HttpRequest, access: Access) -> HttpResponse:
    project, refusal = access.project, None
    source = phases.study_numbered(project, pk) if (pk := whole_number(request, "from", 0)) else None
    draft = source if source and source.phase == Phase.SETUP else None
    form = StudyForm(project, source.settings if source else _defaults(project), request.POST or None)
    form.initial["name"] = draft.name if draft else ""
    if form.is_bound and form.is_valid():
        # An empty environment lets the operator's addresses through, and keeps the server's variables out.
        by_operator = request.user.is_superuser and not access.by_key
        change = ConfigChange(project, access.member, environ={} if by_operator else None)
        try:
            settings = parse(StudySettings, form.settings(), what="The study")
            with transaction.atomic():
                if draft:
                    phases.delete_study(draft, access.member)
                study = phases.create_study(settings, change, form.cleaned_data["name"])
        except Refused as error:
            refusal = error
        else:
            for warning in set(change.warnings) - set(study.settings.warnings):
                messages.warning(request, warning)
            return redirect(project.url("study", study.pk))
    context = {"form": form, "refusal": refusal, "latest": None if source else phases.latest_study(project)}
    return manager_page(
        request,
        "studies/wizard.html",
        context | _steps(Phase.SETUP),
        title="New study",
        status=422 if form.is_bound else 200,
    )


def _steps(phase: str) -> dict[str, Any]:
    now = Phase.values.index(phase)
    return {
        "steps": [
            {"title": title, "done": at < now, "now": at == now} for at, title in enumerate(Phase.labels)
        ]
    }


_ACTIONS: dict[str, Callable[[Study, Member], None]] = {
    "start": phases.start_study,
    "report": phases.request_report,
    "reopen": phases.reopen,
    "step-aside": phases.step_aside,
    "delete": phases.delete_study,
}


@project_view(Permission.READ, post=Permission.MANAGE)
def study_page(request: HttpRequest, access: Access, study: int) -> HttpResponse:
    found = phases.study_numbered(access.project, study)
    if request.GET.get("watching") and found.phase != Phase.HUMAN_CALIBRATION:
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    if request.method != "POST":
        return _show(request, access, found)
    action = request.POST.get("action", "")
    try:
        if judge := request.POST.get("judge"):
            phases.adopt(found, judge, access.member)
            messages.success(
                request, f"{judge} is now the project's judge. Open Runs to have it judge items."
            )
        elif action in _ACTIONS:
            _ACTIONS[action](found, access.member)
        else:
            raise Refused(f"action should be one of {', '.join(_ACTIONS)}.")
    except Refused as refusal:
        messages.error(request, str(refusal))
    return redirect(
        access.project.url("studies") if action == "delete" else access.project.url("study", study)
    )


def _show(request: HttpRequest, access: Access, study: Study) -> HttpResponse:
    context = {
        "study": study,
        "settings": study.settings,
        "labelling": labelling_of(study),
        **_steps(study.phase),
    }
    if study.phase == Phase.COMPLETED:
        context["stale"] = labelled_since(study, study.last_label)
        context["may_act"] = access.manages and not study.simulated
        context |= report_context(files.report_of(study), study.project, adopted=_adopted(study))
        return manager_page(request, "studies/report.html", context, title=study.name)
    if study.phase == Phase.SETUP:
        context |= _cost(study)
    context["observes"] = access.member.pk in study.observers
    context["my_turn"] = access.reviews and bool(servable(study, access.member.pk))
    context["sample_size"] = sample_size(study)
    context["labels_wanted"] = context["sample_size"] * study.settings.human.num_raters
    return manager_page(request, "studies/study.html", context, title=study.name)


def _cost(study: Study) -> dict[str, Any]:
    context: dict[str, Any] = {}
    try:
        costs = phases.estimate_study(study)
        context = {"costs": list(costs.items()), "total": combine(list(costs.values()))}
        check_budget(study.project, context["total"])
    except Refused as refusal:
        context["refusal"] = refusal
    return context


def _adopted(study: Study) -> list[str]:
    """The study's judges that are the project's now."""
    current, settings = current_versions(study.project), study.settings
    versions = [current.get(scheme["name"]) for scheme in study.frozen_schemes]
    return [
        name
        for name, model in zip(settings.judge_names, settings.models, strict=True)
        if all(
            each and each.model == model.identity and each.prompt.split() == settings.prompt.split()
            for each in versions
        )
    ]


@project_view(Permission.READ)
def latest_report(request: HttpRequest, access: Access) -> HttpResponse:
    study = phases.latest_study(access.project)
    if not access.by_key:
        return _show(request, access, study) if study else redirect(access.project.url("studies"))
    if study is None or study.report is None:
        raise NotFound("There is no report yet. POST /judge_calibration/report builds it.")
    return HttpResponse(files.standalone_report(study))


@project_view(Permission.READ)
def study_file(request: HttpRequest, access: Access, study: int, name: str) -> HttpResponseBase:
    return files.download(access, phases.study_numbered(access.project, study), name)
