from dataclasses import dataclass

from annotation import extensions
from annotation.models import Assignment
from annotation.review.own import own_assignments
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.sql import THE_PROJECT, fetch

# Counting stops here, so that the figure costs the same in a project of any size.
MOST_COUNTED = 10_000

# The order is that of the queue's index. Without it, an empty queue would be looked for in the whole table.
_COUNTS = f"""
    SELECT
      (SELECT count(*) FROM annotation_label
       WHERE project_id = %(project)s AND annotator_id = %(member)s AND is_current
         AND lane <> 'adjudication'),
      (SELECT count(*) FROM annotation_assignment
       WHERE project_id = %(project)s AND member_id = %(member)s AND state = 'held'),
      (SELECT count(*) FROM (
         SELECT FROM annotation_item
         WHERE {THE_PROJECT} AND wanted > labelled + held AND NOT settled
           AND %(member)s <> ALL(seen_by)
         ORDER BY seen_by, position, id LIMIT %(most)s
       ) waiting)
"""


@dataclass(frozen=True)
class Progress:
    labelled: int
    left: int
    # There are more than `left`.
    more: bool

    @property
    def total(self) -> int:
        return self.labelled + self.left


def progress_of(access: Access) -> Progress:
    """How many items the person has labelled, and how many more the queue could give them."""
    params = {"project": access.project.pk, "member": access.member.pk, "most": MOST_COUNTED + 1}
    labelled, held, waiting = fetch(_COUNTS, params, prepared=True)[0]
    left = held + max([waiting, *(lane.left(access) for lane in extensions.lanes if lane.left)])
    if (quota := TaskSettings.of(access.project).quota) is not None:
        served = own_assignments(access).filter(state=Assignment.State.SUBMITTED).count()
        left = max(held, min(left, quota - served))
    return Progress(labelled, min(left, MOST_COUNTED), left > MOST_COUNTED)
