"""Reading the state of the audit from the database."""

from dataclasses import dataclass, replace
from datetime import UTC, date
from typing import Any

import numpy as np
from django.db.models import Count, Exists, Max, OuterRef, QuerySet
from django.db.models.functions import TruncDate

from annotation.models import Assignment, Exposure, Gold, Item, Lane
from stats.audit import Mask, Members, Periods, passed_over
from stats.figure import Ints

# A day of arrival in UTC, and the audit share that was in force.
Period = tuple[date, float]
DAY = TruncDate("arrived_at", tzinfo=UTC)
FILL_THE_GAPS = "Have someone label the skipped items, and adjudicate the ties."


@dataclass(frozen=True)
class Audit:
    """The audit of some traffic under one scheme. `items`, `gold` and `skipped` line up with `members`."""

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


def read_audit(traffic: QuerySet[Item], scheme: str) -> Audit:
    """`traffic` must be chosen without regard to labels."""
    members = traffic.filter(audit_member=True)
    rows = list(
        members.annotate(day=DAY).values_list("pk", "day", "audit_share", "audit_draw", "has_blind_label")
    )
    # Counted second, so that every member's period is among these while items arrive.
    sizes = {
        (day, share): size
        for day, share, size in traffic.annotate(day=DAY)
        .values_list("day", "audit_share")
        .annotate(Count("pk"))
    }
    keys = sorted(sizes)
    place = {key: index for index, key in enumerate(keys)}
    rows = [row for row in rows if row[1:3] in place]
    answers = dict(
        Gold.objects.filter(scheme=scheme, item__audit_member=True, blind_value__isnull=False).values_list(
            "item_id", "blind_value"
        )
    )

    items = np.array([row[0] for row in rows], dtype=np.int64)
    draw = np.array([row[3] for row in rows], dtype=float)
    gold = [answers.get(row[0]) for row in rows]
    answered = np.array([value is not None for value in gold], dtype=bool)
    # A blind label with no answer to this scheme, or a tie, is a non-response: the lane will not come back.
    unlabelled = ~answered & ~np.array([row[4] for row in rows], dtype=bool)
    skips = Assignment.objects.filter(state=Assignment.State.SKIPPED, item__audit_member=True)
    skipped = unlabelled & np.isin(items, list(skips.values_list("item_id", flat=True)))
    waiting = unlabelled & ~skipped
    waiting &= ~_passed_over(members, items, draw, answered, waiting)
    return Audit(
        keys,
        Periods(np.array([sizes[key] for key in keys], dtype=np.int64), np.array([key[1] for key in keys])),
        Members(np.array([place[row[1:3]] for row in rows], dtype=np.int64), draw, answered, waiting),
        items,
        gold,
        skipped,
    )


def _passed_over(members: QuerySet[Item], items: Ints, draw: Any, answered: Mask, waiting: Mask) -> Mask:
    served = Assignment.objects.filter(lane=Lane.AUDIT, state=Assignment.State.SUBMITTED)
    reached = served.aggregate(draw=Max("item__audit_draw"))["draw"] or 0.0
    behind = members.filter(has_blind_label=False, audit_draw__lt=reached)
    exposed = Exists(Exposure.objects.filter(item=OuterRef("pk")))
    seen = (behind.filter(exposed) | behind.filter(labelled__gt=0)).values_list("pk", flat=True)
    return passed_over(
        draw, answered=answered, unblinded=waiting & np.isin(items, list(seen)), reached=reached
    )
