"""Reading the state of the audit from the database."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Count, Exists, FloatField, Func, IntegerField, Max, OuterRef, QuerySet
from django.db.models.expressions import RawSQL

from annotation.models import Assignment, Exposure, Gold, Item, Label, Lane, on_display
from annotation.resends import changed_since_labelled
from stats.audit import DAY_SECONDS, Mask, Members, Periods, closing_times, few_beside, passed_over
from stats.figure import Floats, Ints
from tenancy.sql import among

# The day of arrival in UTC, counted from 1970; how many periods closed before; and the audit share in force.
Period = tuple[int, int, float]
PERIOD = ("day", "closed", "audit_share")
FILL_THE_GAPS = "Have someone label the skipped items, and adjudicate the ties."


@dataclass(frozen=True)
class Audit:
    """The audit of some traffic under one scheme. What follows `members` lines up with it."""

    keys: list[Period]
    periods: Periods
    members: Members
    items: Ints
    gold: list[Any]
    skipped: Mask
    # By a resend after its label, so that the lane serves it again.
    changed: Mask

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


def _columns(rows: QuerySet[Any], *columns: Any) -> list[list[Any]]:
    """A list for each column, which is several times quicker to fetch than a tuple for each row."""
    found = rows.aggregate(**{f"column_{place}": ArrayAgg(each) for place, each in enumerate(columns)})
    return [values or [] for values in found.values()]


def _count_periods(traffic: QuerySet[Item], closings: Floats) -> Mapping[Period, int]:
    counted = with_periods(traffic, closings).values_list(*PERIOD).annotate(Count("pk"))
    return {(day, closed, share): size for day, closed, share, size in counted}


def read_audit(
    traffic: QuerySet[Item],
    scheme: str,
    count_periods: Callable[[QuerySet[Item], Floats], Mapping[Period, int]] = _count_periods,
) -> Audit:
    """`traffic` must be chosen without regard to labels. A caller that counts it anyway can do it once."""
    members = traffic.filter(audit_member=True)
    found = _columns(members, "pk", Seconds("arrived_at"), "audit_share", "audit_draw", "has_blind_label")
    items, arrived, share, draw = np.array(found[0], dtype=np.int64), *map(np.array, found[1:4])
    labelled = np.array(found[4], dtype=bool)
    given = Gold.objects.filter(scheme=scheme, blind_value__isnull=False).values_list("blind_value")
    answers = {item: value for value, some in given.annotate(items=ArrayAgg("item_id")) for item in some}
    gold = [answers.get(item) for item in found[0]]
    answered = np.array([value is not None for value in gold], dtype=bool)
    # A blind label with no answer to this scheme, or a tie, is a non-response: the lane will not come back.
    unlabelled = ~answered & ~labelled
    skips = Assignment.objects.filter(on_display(), state=Assignment.State.SKIPPED, item__audit_member=True)
    skipped = unlabelled & np.isin(items, list(skips.values_list("item_id", flat=True)))
    waiting = unlabelled & ~skipped
    waiting &= ~_passed_over(members, items, draw, answered, waiting)
    resent = changed_since_labelled(scheme).filter(audit_member=True).values_list("pk", flat=True)
    changed = waiting & np.isin(items, list(resent))
    # A few are non-response. After a change to many, the sample starts again as the lane brings them back.
    if changed.sum() <= few_beside(answered.sum()):
        waiting &= ~changed

    times = _times_labelled(items[labelled], arrived[labelled])
    closings = closing_times(arrived=arrived[waiting], draw=draw[waiting], labelled=times)
    keys, periods, period = _periods(count_periods(traffic, closings), closings, arrived, share)
    return Audit(keys, periods, Members(period, draw, answered, waiting), items, gold, skipped, changed)


def _times_labelled(items: Ints, arrived: Floats) -> Floats:
    labels = Label.objects.filter(blind=True, item__in=among(items.tolist()))
    item, made = _columns(labels, "item_id", Seconds("created_at"))
    order = np.argsort(items)
    # An imported label keeps the time at which it was made, which may be before its item came here.
    return np.maximum(made, arrived[order[np.searchsorted(items, item, sorter=order)]])


def _periods(
    sizes: Mapping[Period, int], closings: Floats, arrived: Floats, share: Floats
) -> tuple[list[Period], Periods, Ints]:
    """The periods in order, and each member's."""
    days, closed = (arrived // DAY_SECONDS).astype(int), np.searchsorted(closings, arrived)
    own = list(zip(days.tolist(), closed.tolist(), share.tolist(), strict=True))
    # A period's items may have been deleted since its members were read.
    keys = sorted({*sizes, *own})
    place = {key: index for index, key in enumerate(keys)}
    periods = Periods(
        np.array([sizes.get(key, 1) for key in keys], dtype=np.int64),
        np.array([key[2] for key in keys]),
        np.array([key[0] for key in keys], dtype=np.int64),
    )
    return keys, periods, np.array([place[key] for key in own], dtype=np.int64)


def _passed_over(members: QuerySet[Item], items: Ints, draw: Any, answered: Mask, waiting: Mask) -> Mask:
    served = Assignment.objects.filter(lane=Lane.AUDIT, state=Assignment.State.SUBMITTED)
    reached = served.aggregate(draw=Max("item__audit_draw"))["draw"] or 0.0
    behind = members.filter(has_blind_label=False, audit_draw__lt=reached)
    exposed = Exists(Exposure.objects.filter(item=OuterRef("pk")))
    assisted = Exists(Label.objects.filter(on_display(), item=OuterRef("pk")))
    seen = (behind.filter(exposed) | behind.filter(assisted)).values_list("pk", flat=True)
    return passed_over(
        draw, answered=answered, unblinded=waiting & np.isin(items, list(seen)), reached=reached
    )
