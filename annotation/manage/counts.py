"""How much a project holds."""

from dataclasses import dataclass

from annotation.models import Item
from tenancy.memo import remembered_if_large
from tenancy.models import Project
from tenancy.sql import fetch

_WAITING_BY_RULE = """
    SELECT rule, count(*) FROM annotation_item
    WHERE project_id = %s AND wanted > labelled AND NOT settled GROUP BY rule
"""


@dataclass(frozen=True)
class Counts:
    items: int
    labelled: int


def project_counts(project: Project) -> Counts:
    def work() -> Counts:
        return Counts(Item.objects.count(), Item.objects.filter(labelled__gt=0).count())

    return remembered_if_large(project, "counts", work, size=lambda counts: counts.items)


def waiting_by_rule(project: Project) -> dict[str, int]:
    """Items that no rule caught are under the empty name."""

    def work() -> dict[str, int]:
        return dict(fetch(_WAITING_BY_RULE, [project.pk]))

    return remembered_if_large(project, "waiting", work, size=lambda counts: sum(counts.values()))
