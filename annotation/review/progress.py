from dataclasses import dataclass

from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.sql import fetch

# Counting stops here, so that the figure costs the same in a project of any size.
MOST_COUNTED = 10_000

_COUNTS = """
    SELECT
      (SELECT count(*) FROM annotation_label
       WHERE project_id = %(project)s AND annotator_id = %(member)s AND is_current AND lane <> 'adjudication'),
      (SELECT count(*) FROM annotation_assignment
       WHERE project_id = %(project)s AND member_id = %(member)s AND state = 'held'),
      (SELECT count(*) FROM (
         SELECT FROM annotation_item
         WHERE project_id = %(project)s AND wanted > labelled + held AND NOT settled
           AND %(member)s <> ALL(seen_by)
         LIMIT %(most)s
       ) waiting)
"""


@dataclass(frozen=True)
class Progress:
    labelled: int
    left: int
    # There are more than `left`.
    more: bool
    quota_reached: bool

    @property
    def total(self) -> int:
        return self.labelled + self.left


def progress_of(access: Access) -> Progress:
    """How many items the person has labelled, and how many more the queue could give them."""
    params = {"project": access.project.pk, "member": access.member.pk, "most": MOST_COUNTED + 1}
    labelled, held, waiting = fetch(_COUNTS, params)[0]
    left = held + waiting
    quota = TaskSettings.of(access.project).max_annotations_per_user
    limited = quota is not None and quota > 0
    if limited:
        left = max(0, min(left, quota - labelled))
    return Progress(labelled, min(left, MOST_COUNTED), left > MOST_COUNTED, limited and labelled >= quota)
