"""A project's front page, and its panels about items and labels."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation import extensions
from annotation.manage.adjudication import awaiting_decision
from annotation.manage.counts import project_counts, waiting_by_rule
from tenancy.access import Access
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view


@dataclass(frozen=True)
class Summary:
    items: int
    labelled: int
    waiting: int
    caught_by_a_rule: int
    awaiting_decision: int


def summary_of(project: Project) -> Summary:
    counts, waiting = project_counts(project), waiting_by_rule(project)
    caught = sum(items for rule, items in waiting.items() if rule)
    return Summary(
        counts.items, counts.labelled, sum(waiting.values()), caught, awaiting_decision(project).count()
    )


@project_view(Permission.READ)
def overview(request: HttpRequest, access: Access) -> HttpResponse:
    panels = (panel.render(access) for panel in sorted(extensions.overview_panels, key=lambda p: p.order))
    return manager_page(
        request, "manage/overview.html", {"panels": list(filter(None, panels))}, title="Overview"
    )


def checklist_panel(access: Access) -> SafeString | None:
    if not access.manages:
        return None
    steps = sorted(extensions.first_steps, key=lambda step: step.order)
    # The last step is the goal, so a project that has reached it needs no more queries.
    if steps[-1].is_done(access.project):
        return None
    rows = [(step, step.is_done(access.project), access.project.url(step.route)) for step in steps]
    following = next((step for step, done, _ in rows if not done), None)
    context = {"rows": rows, "following": following, "done": sum(done for _, done, _ in rows)}
    return render_to_string("manage/checklist.html", context)


def summary_panel(access: Access) -> SafeString | None:
    summary = summary_of(access.project)
    return (
        render_to_string("manage/summary.html", {"summary": summary, "project": access.project})
        if summary.items
        else None
    )
