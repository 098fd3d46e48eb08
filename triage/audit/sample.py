"""Reading the state of the audit from the database."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from django.db.models import Count, Exists, FloatField, Func, IntegerField, Max, OuterRef, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Greatest

from annotation.models import Assignment, Exposure, Gold, Item, Label, Lane, on_display
from stats.audit import DAY_SECONDS, Mask, Members, Periods, closing_times, passed_over
from stats.figure import Floats, Ints

# The day of arrival in UTC, counted from 1970; how many periods closed before; and the audit share in force.
Period = tuple[int, int, float]
PERIOD = ("day", "closed", "audit_share")
FILL_THE_GAPS = "Have someone label the skipped items, and adjudicate the ties."


@dataclass(frozen=True)
class Audit:
    """The audit of some traffic under one scheme. `items`, `gold` and `skipped` line up with `members`."""

    closings: Floats
    keys: list[Period]
    periods: Periods
    members: Members
    items: Ints
    gold: list[Any]
    skipped: Mask

    def waiting_for(self, lacking: Mask) -> "Audit":
        """The same audit, in which some answered members still wait, as for a verdict."""
        members = self.members
        waiting = members.waiting | (members.answered & lacking)
        return replace(self, members=replace(members, answered=members.answered & ~lacking, waiting=waiting))


class Seconds(Func):
    """Since 1970."""

    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()


def with_periods(items: QuerySet[Any], closings: Floats) -> QuerySet[Any]:
    """Adds the columns of `PERIOD`."""
    arrived = "date_part('epoch', annotation_item.arrived_at)"
    # What arrived at the very time of a closing is before it.
    after = np.nextafter(closings, np.inf).tolist()
    return items.annotate(
        day=RawSQL(f"floor({arrived} / {DAY_SECONDS})::int", (), output_field=IntegerField()),
        closed=RawSQL(f"width_bucket({arrived}, %s::float8[])", (after,), output_field=IntegerField()),
    )


def read_audit(traffic: QuerySet[Item], scheme: str) -> Audit:
    """`traffic` must be chosen without regard to labels."""
    members = traffic.filter(audit_member=True)
    rows = list(
        members.values_list("pk", Seconds("arrived_at"), "audit_share", "audit_draw", "has_blind_label")
    )
    answers = dict(
        Gold.objects.filter(scheme=scheme, item__audit_member=True, blind_value__isnull=False).values_list(
            "item_id", "blind_value"
        )
    )

    items = np.array([row[0] for row in rows], dtype=np.int64)
    arrived, share, draw = (np.array([row[column] for row in rows], dtype=float) for column in (1, 2, 3))
    gold = [answers.get(row[0]) for row in rows]
    answered = np.array([value is not None for value in gold], dtype=bool)
    # A blind label with no answer to this scheme, or a tie, is a non-response: the lane will not come back.
    unlabelled = ~answered & ~np.array([row[4] for row in rows], dtype=bool)
    skips = Assignment.objects.filter(on_display(), state=Assignment.State.SKIPPED, item__audit_member=True)
    skipped = unlabelled & np.isin(items, list(skips.values_list("item_id", flat=True)))
    waiting = unlabelled & ~skipped
    waiting &= ~_passed_over(members, items, draw, answered, waiting)

    closings = closing_times(arrived=arrived[waiting], draw=draw[waiting], labelled=_times_labelled())
    counted = with_periods(traffic, closings).values_list(*PERIOD).annotate(Count("pk"))
    sizes = {(day, closed, share): size for day, closed, share, size in counted}
    days, closed = (arrived // DAY_SECONDS).astype(int), np.searchsorted(closings, arrived)
    of_members = list(zip(days.tolist(), closed.tolist(), share.tolist(), strict=True))
    # A period's items may have been deleted since its members were read.
    keys = sorted({*sizes, *of_members})
    place = {key: index for index, key in enumerate(keys)}
    return Audit(
        closings,
        keys,
        Periods(
            np.array([sizes.get(key, 1) for key in keys], dtype=np.int64),
            np.array([key[2] for key in keys]),
            np.array([key[0] for key in keys], dtype=np.int64),
        ),
        Members(np.array([place[key] for key in of_members], dtype=np.int64), draw, answered, waiting),
        items,
        gold,
        skipped,
    )


def _times_labelled() -> Floats:
    # An imported label keeps the time at which it was made, which may be before its item came here.
    time = Seconds(Greatest("created_at", "item__arrived_at"))
    labels = Label.objects.filter(blind=True, item__audit_member=True)
    return np.array(labels.values_list(time, flat=True), dtype=float)


def _passed_over(members: QuerySet[Item], items: Ints, draw: Any, answered: Mask, waiting: Mask) -> Mask:
    served = Assignment.objects.filter(lane=Lane.AUDIT, state=Assignment.State.SUBMITTED)
    reached = served.aggregate(draw=Max("item__audit_draw"))["draw"] or 0.0
    behind = members.filter(has_blind_label=False, audit_draw__lt=reached)
    exposed = Exists(Exposure.objects.filter(item=OuterRef("pk")))
    # One that a resend changed after its label is waiting: the lane comes back for it.
    assisted = Exists(Label.objects.filter(on_display(), item=OuterRef("pk")))
    seen = (behind.filter(exposed) | behind.filter(assisted)).values_list("pk", flat=True)
    return passed_over(
        draw, answered=answered, unblinded=waiting & np.isin(items, list(seen)), reached=reached
    )
