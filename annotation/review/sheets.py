"""What the review page shows at one time: an item, and the person's answers on it so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from annotation import queue
from annotation.display import View, build_view
from annotation.labels import own_labels
from annotation.models import Assignment, Item, Label
from annotation.review.own import NOT_YOURS, own_assignments
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.errors import NotFound


@dataclass(frozen=True)
class Sheet:
    item: Item
    view: View
    # An item is either being served, or its label is being revised.
    assignment: Assignment | None = None
    label: Label | None = None
    badge: str = ""
    verdicts: Sequence[dict[str, Any]] = ()


def next_sheet(access: Access) -> Sheet | None:
    served = queue.next_assignment(access)
    return _serve(served) if served else None


def sheet_of(access: Access, item_id: int) -> Sheet:
    """An item that the person has met before. A revision shows no verdict, so a blind label stays blind."""
    work = work_on(access, item_id)
    if isinstance(work, Assignment):
        return _serve(queue.present(access, work))
    return Sheet(work.item, build_view(TaskSettings.of(access.project), work.content.data), label=work)


def sheet_before(access: Access, item_id: int | None) -> Sheet:
    """The last item that the person labelled or skipped, or the last before the given one."""
    earlier = own_assignments(access).order_by("-pk")
    finished = earlier.filter(state__in=[Assignment.State.SUBMITTED, Assignment.State.SKIPPED])
    if item_id:
        finished = finished.filter(pk__lt=earlier.filter(item_id=item_id).values("pk")[:1])
    previous = finished.values_list("item_id", flat=True).first()
    if previous is None:
        raise NotFound("There is no earlier item to go back to.")
    return sheet_of(access, previous)


def work_on(access: Access, item_id: int) -> Label | Assignment:
    label = own_labels(access).filter(item_id=item_id).select_related("item").first()
    if label and label.item.displays(label.content_id):
        return label
    latest = own_assignments(access).filter(item_id=item_id).select_related("item").order_by("-pk").first()
    served_again = (
        latest and latest.state != Assignment.State.SUBMITTED and latest.item.displays(latest.content_id)
    )
    if work := latest if served_again else label or latest:
        return work
    raise NotFound(NOT_YOURS)


def _serve(served: queue.Served) -> Sheet:
    return Sheet(served.item, served.view, served.assignment, None, served.badge, served.verdicts)
