"""The workbench's pages."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import urlencode

from jobs.models import Job, Status
from judging.alignment.counting import MOST_PAIRS_COUNTED
from judging.alignment.pairs import DISAGREEMENTS, show
from judging.alignment.report import Report, build_report, listed_version, reported_scheme, reported_schemes
from judging.alignment.views import PAIRS_ON_A_PAGE, asked_version, listing, page_context, runs_to_show
from judging.connections import NoModel
from judging.models import PromptVersion
from judging.runs.start import promotes
from judging.settings import MAX_RUBRIC_LENGTH, JudgeSettings
from judging.workbench import proposals, rubrics
from judging.workbench.comparison import Change, Comparison, compare, trial_results
from judging.workbench.models import Method, Proposal, Trial
from judging.workbench.probe import start_probe
from tenancy.access import Access
from tenancy.api import whole_number
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view


def _to(access: Access, page: str, **params: Any) -> HttpResponse:
    return redirect(f"{access.project.url(page)}?{urlencode(params)}")


def _to_connection(request: HttpRequest, access: Access) -> HttpResponse:
    messages.info(request, "Connect a model first. Your rubric is kept in the workbench.")
    return redirect(access.project.url("judge-connection"))


def _posted_base(request: HttpRequest) -> PromptVersion | None:
    return listed_version(name) if (name := request.POST.get("base")) else None


@project_view(Permission.READ, post=Permission.MANAGE)
def workbench(request: HttpRequest, access: Access) -> HttpResponse:
    if not reported_schemes(access.project):
        return manager_page(request, "judging/alignment/no_scheme.html", {}, title="Workbench")
    scheme = reported_scheme(access.project, request.GET.get("scheme", "")).name
    if request.method != "POST":
        return _workbench_page(request, access, scheme)
    rubric, note = request.POST.get("rubric", ""), request.POST.get("note", "")
    try:
        if "try" in request.POST:
            trial = rubrics.try_rubric(access, scheme, rubric, note, _posted_base(request))
            return _to(access, "workbench", scheme=scheme, trial=trial.pk)
        rubrics.run_rubric(access, scheme, rubric, note, _posted_base(request))
    except NoModel:
        return _to_connection(request, access)
    except Refused as refusal:
        typed = {"rubric": rubric, "note": note, "error": str(refusal)}
        return _workbench_page(request, access, scheme, typed, refusal.status)
    return _to(access, "workbench", scheme=scheme)


def _workbench_page(
    request: HttpRequest, access: Access, scheme: str, typed: dict[str, str] | None = None, status: int = 200
) -> HttpResponse:
    report = build_report(access.project, scheme)
    trial = None
    if number := whole_number(request, "trial", 0):
        trial = get_object_or_404(
            Trial.objects.select_related("version", "job"), pk=number, version__scheme=scheme
        )
    offers = _offers(report)
    own_jobs = {trial.job_id if trial else None, *(offer["proposal"].job_id for offer in offers)}
    runs = [job for job in runs_to_show(access, report) if job.pk not in own_jobs]
    # Until a rubric's run is done, the editor goes on showing it.
    becoming_current = next(
        filter(None, (_becoming_current(report, job) for job in runs[::-1] if job.status != Status.DONE)),
        None,
    )
    current = report.current.version if report.current else None
    base = asked_version(request, "from") or (trial.version if trial else None) or becoming_current or current
    context = page_context(access, report) | {
        "base": base,
        "base_entry": report.entry(base.pk) if base else None,
        "rubric": base.rubric if base else JudgeSettings.of(access.project).judge_alignment.rubric(scheme),
        "note": trial.version.note if trial else "",
        "max_rubric_length": MAX_RUBRIC_LENGTH,
        "max_note_length": rubrics.MAX_NOTE_LENGTH,
        "trial_items": rubrics.TRIAL_ITEMS,
        "runs": runs,
        "offers": offers,
        "trial": trial,
    }
    if trial and trial.is_done:
        context["results"] = results = trial_results(trial)
        show(access, [row.after for row in results.rows])
    elif not trial:
        context |= listing(request, access, report, DISAGREEMENTS)
    if current and report.previous and report.tally.judged:
        context["comparison"] = _quick_comparison(report, report.previous.version, current)
    return manager_page(
        request, "judging/workbench/workbench.html", context | (typed or {}), title="Workbench", status=status
    )


def _becoming_current(report: Report, job: Job) -> PromptVersion | None:
    entries = (report.entry(part["version"]) for part in job.params["parts"] if promotes(part))
    return next((entry.version for entry in entries if entry), None)


def _quick_comparison(report: Report, before: PromptVersion, after: PromptVersion) -> Comparison | None:
    """None when it would hold the page up. The comparison's own page always has it."""
    sizes = [entry.tally.judged for entry in report.history if entry.version in (before, after)]
    return compare(report, before, after, for_page=True) if min(sizes) <= MOST_PAIRS_COUNTED else None


def _offers(report: Report) -> list[dict[str, Any]]:
    offered = Proposal.objects.filter(base__scheme=report.scheme.name, state=Proposal.State.OPEN)
    current = report.current.version.pk if report.current else None
    return [
        {
            "proposal": proposal,
            "entry": report.entry(proposal.version_id),
            "base": report.entry(proposal.base_id),
            "comparison": proposal.version
            and proposal.is_scored
            and _quick_comparison(report, proposal.base, proposal.version),
        }
        for proposal in offered.select_related("base", "version", "job").order_by("-pk")
        if proposal.version_id is None or proposal.version_id != current
    ]


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def price(request: HttpRequest, access: Access) -> HttpResponse:
    """The line under the editor that says what a run of the rubric in it would cost."""
    scheme = reported_scheme(access.project, request.GET.get("scheme", "")).name
    try:
        context: dict[str, Any] = {
            "estimate": rubrics.price_rubric(
                access, scheme, request.POST.get("rubric", ""), _posted_base(request)
            )
        }
    except Refused as refusal:
        context = {"problem": str(refusal)}
    return render(request, "judging/workbench/price.html", context)


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def act(request: HttpRequest, access: Access) -> HttpResponse:
    """The buttons that change something and lead back to a page."""
    scheme = reported_scheme(access.project, request.GET.get("scheme", "")).name
    page = "alignment" if request.POST.keys() & {"probe", "restore"} else "workbench"
    try:
        if request.POST.get("propose") in Method.values:
            proposals.propose(access, scheme, Method(request.POST["propose"]))
        elif "probe" in request.POST:
            start_probe(access, [scheme])
        elif "restore" in request.POST:
            rubrics.restore(access, listed_version(request.POST["restore"]))
            messages.success(request, "That version is now current.")
    except NoModel:
        return _to_connection(request, access)
    except Refused as refusal:
        messages.error(request, str(refusal))
    return _to(access, page, scheme=scheme)


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def decide(request: HttpRequest, access: Access, proposal: int) -> HttpResponse:
    found = get_object_or_404(Proposal.objects.select_related("base"), pk=proposal)
    if "accept" in request.POST:
        proposals.accept(access, found)
        messages.success(request, "The proposed version is now current.")
    elif "dismiss" in request.POST:
        proposals.dismiss(access, found)
    return _to(access, "workbench", scheme=found.base.scheme)


def asked_comparison(
    request: HttpRequest, access: Access, *, for_page: bool = False
) -> tuple[Report, Comparison]:
    """`after` is the current version unless given, and `before` the one that it came from."""
    report = build_report(
        access.project, request.GET.get("scheme", ""), asked_version(request, "after"), hurried=True
    )
    before = asked_version(request, "before") or (report.previous.version if report.previous else None)
    if before is None or report.shown is None:
        raise Refused("A comparison needs two versions. Edit the rubric in the workbench and run it.")
    return report, compare(report, before, report.shown.version, for_page=for_page)


def asked_change(request: HttpRequest) -> Change:
    change = request.GET.get("show") or Change.FIXED
    if change not in list(Change):
        raise Refused(f"show should be {' or '.join(Change)}.")
    return Change(change)


@project_view(Permission.READ)
def comparison_page(request: HttpRequest, access: Access) -> HttpResponse:
    report, comparison = asked_comparison(request, access, for_page=True)
    change, after = asked_change(request), whole_number(request, "cursor", 0)
    rows, cursor = comparison.changed(change, limit=PAIRS_ON_A_PAGE, after=after)
    show(access, [row.after for row in rows])
    context = page_context(access, report) | {
        "comparison": comparison,
        "differences": comparison.differences,
        "change": change,
        "rows": rows,
        "held_out": getattr(comparison.on_audit, change),
        "after": after,
        "cursor": cursor,
    }
    return manager_page(request, "judging/workbench/comparison.html", context, title="Compare versions")
