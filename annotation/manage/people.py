"""Each person's progress and pace, and the page that shows them with the agreement between people."""

from dataclasses import dataclass
from datetime import datetime

from django.http import HttpRequest, HttpResponse

from annotation.manage.agreement import MOST_ITEMS, agreement_between_people, compared_schemes
from annotation.models import Lane
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.memo import remembered_if_large
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.sql import fetch
from tenancy.views import manager_page, project_view

# With more, each has a tab.
MOST_SCHEMES_ON_A_PAGE = 3


@dataclass(frozen=True)
class PersonProgress:
    name: str
    labels: int
    imported: int
    last_7_days: int
    median_seconds: float | None
    last_label_at: datetime | None
    skipped: int


_PROGRESS = f"""
    SELECT m.name, coalesce(labels, 0), coalesce(imported, 0), coalesce(recent, 0), median, last,
        coalesce(skipped, 0)
    FROM (
        SELECT annotator_id AS member, count(*) AS labels,
            count(*) FILTER (WHERE lane = '{Lane.IMPORT}') AS imported,
            count(*) FILTER (WHERE lane <> '{Lane.IMPORT}' AND created_at > now() - interval '7 days')
                AS recent,
            percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) AS median, max(created_at) AS last
        FROM annotation_label WHERE project_id = %(project)s AND is_current AND lane <> '{Lane.ADJUDICATION}'
        GROUP BY 1
    ) labelling
    FULL JOIN (
        SELECT member_id AS member, count(*) AS skipped FROM annotation_assignment
        WHERE project_id = %(project)s AND state = 'skipped' GROUP BY 1
    ) skipping USING (member)
    JOIN tenancy_member m ON m.id = member
    ORDER BY 2 DESC, 1
"""


def progress_by_person(project: Project) -> list[PersonProgress]:
    def work() -> list[PersonProgress]:
        return [PersonProgress(*row) for row in fetch(_PROGRESS, {"project": project.pk})]

    return remembered_if_large(
        project, "people", work, size=lambda people: sum(each.labels for each in people)
    )


@project_view(Permission.READ)
def annotators(request: HttpRequest, access: Access) -> HttpResponse:
    schemes = compared_schemes(access.project)
    tabs = schemes if len(schemes) > MOST_SCHEMES_ON_A_PAGE else []
    chosen = next(
        (each for each in tabs if each.name == request.GET.get("scheme")), tabs[0] if tabs else None
    )
    context = {
        "tabs": tabs,
        "chosen": chosen,
        "people": progress_by_person(access.project),
        "schemes": [each for each in agreement_between_people(access.project, chosen) if each.n],
        "quota": TaskSettings.of(access.project).quota,
        "most_items": MOST_ITEMS,
    }
    return manager_page(request, "manage/annotators.html", context, title="Annotators")
