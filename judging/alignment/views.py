"""The report's pages."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.http import urlencode

from annotation.blindness import expose
from annotation.display import build_view, render_view
from annotation.labels import adjudicate
from annotation.models import Exposure, Item
from annotation.settings import TaskSettings
from jobs.models import Job, Status
from judging.alignment.pairs import DISAGREEMENTS, Kind, Selection, page_of, pairs_of, show, with_notes
from judging.alignment.replies import report_reply
from judging.alignment.report import (
    Report,
    build_report,
    build_reports,
    listed_version,
    reported_scheme,
    reported_schemes,
)
from judging.models import PromptVersion
from judging.runs.start import KIND as RUN
from judging.runs.start import unfinished_runs
from judging.settings import JudgeSettings
from tenancy.access import Access
from tenancy.api import whole_number
from tenancy.errors import NotFound, Refused
from tenancy.responses import json_response, wants_html
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view
from ui.charts import Point

PAIRS_ON_A_PAGE = 25
PAIRS_IN_THE_REPORT = 5
MOST_LABELS_IN_THE_MATRIX = 20
RECENT = timedelta(minutes=30)


def asked_version(request: HttpRequest, param: str = "prompt_version") -> PromptVersion | None:
    return listed_version(name) if (name := request.GET.get(param)) else None


def alignment_reply(request: HttpRequest, access: Access) -> Any:
    asked = asked_version(request)
    project, name = access.project, request.GET.get("scheme")
    reports = build_reports(
        project, [reported_scheme(project, name)] if name else reported_schemes(project), asked
    )
    return report_reply(access, reports, asked.public_id if asked else "")


def selection_in(request: HttpRequest, report: Report) -> Selection:
    kind = request.GET.get("kind") or Kind.ALL
    if kind not in list(Kind):
        raise Refused(f"kind should be one of {', '.join(Kind)}.")
    gold, judged = (request.GET.get(param) for param in ("gold", "judged"))
    clean = report.scheme.clean
    return Selection(Kind(kind), clean(gold) if gold else None, clean(judged) if judged else None)


def page_context(access: Access, report: Report) -> dict[str, Any]:
    """What every page about one scheme's judge needs."""
    return {
        "report": report,
        "scheme": report.scheme,
        "schemes": reported_schemes(access.project),
        "model": JudgeSettings.of(access.project).model,
    }


def runs_to_show(access: Access, report: Report) -> list[Job]:
    """The unfinished ones, and the latest if it has just stopped short or has something to say."""
    name = report.scheme.name
    recent = Job.objects.filter(
        kind=RUN, params__schemes__contains=[name], finished_at__gt=timezone.now() - RECENT
    )
    stopped = [job for job in recent.order_by("-pk")[:1] if job.status != Status.DONE or job.message]
    return list(unfinished_runs(access.project, name)) or stopped


def listing(
    request: HttpRequest, access: Access, report: Report, selection: Selection, limit: int = PAIRS_ON_A_PAGE
) -> dict[str, Any]:
    """A page of the shown version's pairs, on the record."""
    if report.shown is None:
        return {"pairs": []}
    after = whole_number(request, "cursor", 0)
    pairs, cursor = page_of(report.shown.version, selection, limit=limit, after=after)
    show(access, pairs)
    listed, held_out = selection.counts(report.tally)
    return {
        "pairs": with_notes(pairs),
        "listed": listed,
        "held_out": held_out,
        "after": after,
        "cursor": cursor,
    }


def history_points(access: Access, report: Report) -> list[Point]:
    url = access.project.url("alignment")
    return [
        Point.of(
            entry.name,
            entry.tally.overall.kappa,
            href=f"{url}?prompt_version={entry.version.public_id}",
            note=f"{entry.tally.table.n:,} items",
            highlight=entry.is_current,
        )
        for entry in report.measured
    ]


@project_view(Permission.READ)
def alignment(request: HttpRequest, access: Access) -> HttpResponse:
    if not wants_html(request):
        return json_response(alignment_reply(request, access))
    if not reported_schemes(access.project):
        return manager_page(request, "judging/alignment/no_scheme.html", {}, title="Judge alignment")
    report = build_report(access.project, request.GET.get("scheme", ""), asked_version(request))
    context = page_context(access, report) | {"runs": runs_to_show(access, report)}
    if report.shown and report.tally.judged:
        context |= listing(request, access, report, DISAGREEMENTS, PAIRS_IN_THE_REPORT) | _pictures(
            access, report
        )
    return manager_page(request, "judging/alignment/report.html", context, title="Judge alignment")


def _pictures(access: Access, report: Report) -> dict[str, Any]:
    assert report.shown
    items_url = access.project.url("alignment-items", report.shown.version.public_id)
    table = report.tally.table
    uses = table.counts.sum(0) + table.counts.sum(1)
    drawn = sorted(sorted(table.used, key=lambda place: -uses[place])[:MOST_LABELS_IN_THE_MATRIX])
    labels = [report.tally.labels[place] for place in drawn]
    return {
        "items_url": items_url,
        "matrix": {
            "labels": [report.scheme.describe(label) for label in labels],
            "counts": table.counts[drawn][:, drawn].tolist(),
            "left_out": len(table.used) - len(drawn),
            "links": [[f"{items_url}?{urlencode({'gold': g, 'judged': j})}" for j in labels] for g in labels],
        },
        "history_points": history_points(access, report),
        "reliability": [
            Point.of("", each.accuracy, x=each.mean_confidence, note=f"{each.count:,} items")
            for each in report.card.bins
            if each.count
        ],
    }


@project_view(Permission.READ)
def items(request: HttpRequest, access: Access, version: str) -> HttpResponse:
    """The items behind a count in the report."""
    report = build_report(access.project, asked=listed_version(version), brief=True)
    selection = selection_in(request, report)
    context = page_context(access, report) | listing(request, access, report, selection)
    titles = {
        Kind.ALL: "Items",
        Kind.COMPARED: "Items",
        Kind.BLIND: "Blind labels",
        Kind.ASSISTED: "Assisted labels",
    }
    title = titles.get(selection.kind, selection.kind.capitalize())
    return manager_page(
        request, "judging/alignment/items.html", context | {"selection": selection}, title=title
    )


@project_view(Permission.READ, post=Permission.MANAGE)
def pair(request: HttpRequest, access: Access, version: str, item: int) -> HttpResponse:
    """GET gives the trace under a listed pair. POST corrects its gold, and gives the pair back."""
    judge, settings = listed_version(version), TaskSettings.of(access.project)
    found = get_object_or_404(Item.objects, pk=item)
    if request.method != "POST":
        return HttpResponse(render_view(build_view(settings, found.content.data)))
    if not pairs_of(judge, among=[item], limit=1):
        raise NotFound("This item is not in the list. Change its gold from its own page.")
    expose(access, [item], Exposure.Kind.VERDICT)
    adjudicate(access, found, {judge.scheme: request.POST.get("gold")}, request.POST.get("note", ""))
    [corrected] = with_notes(pairs_of(judge, among=[item], limit=1))
    context = {
        "pair": corrected,
        "version": judge,
        "scheme": settings.scheme(judge.scheme),
        "corrected": True,
    }
    return render(
        request, "judging/alignment/pair.html", context | {"access": access, "project": access.project}
    )
