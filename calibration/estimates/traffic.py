"""Choosing traffic, and counting it by arrival, field and verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from datetime import UTC, datetime, time
from typing import Any, NamedTuple, TypeVar

from django.db.models import (
    BooleanField,
    Count,
    Expression,
    ExpressionWrapper,
    FilteredRelation,
    Q,
    QuerySet,
    TextField,
    Value,
)
from django.db.models.expressions import RawSQL

from annotation.models import Item, on_display
from calibration.estimates.shapes import Traffic
from judging.models import PromptVersion
from stats.figure import Floats
from triage.audit.sample import PERIOD, Period, with_periods

MAX_VALUES = 12
# Fields are offered if the newest items show this many values of them or fewer.
ITEMS_LOOKED_AT = 200
MAX_VALUES_OFFERED = 24

UNJUDGED = object()
Key = TypeVar("Key")


class Tally(NamedTuple):
    period: Period
    group: str | None
    verdict: Hashable
    size: int


def hashable(value: Any) -> Hashable:
    return tuple(value) if isinstance(value, list) else value


def field_value(field: str) -> Expression:
    """A field as text. A signal stands in for the payload's key of that name, as it does for rules."""
    if not field:
        return Value("")
    sql = "coalesce(annotation_item.signals #>> %s::text[], annotation_item.facets ->> %s::text)"
    return RawSQL(sql, (field.split("."), field), output_field=TextField())


def chosen(traffic: Traffic) -> QuerySet[Item]:
    items = Item.objects.all()
    if traffic.since:
        items = items.filter(arrived_at__gte=datetime.combine(traffic.since, time.min, UTC))
    if traffic.until:
        items = items.filter(arrived_at__lte=datetime.combine(traffic.until, time.max, UTC))
    if traffic.where:
        field, _, value = traffic.where.partition("=")
        items = items.alias(wanted_field=field_value(field.strip())).filter(wanted_field=value.strip())
    return items


def _with_verdicts(items: QuerySet[Item], version: PromptVersion | None, by: str) -> QuerySet[Any]:
    by_version = Q(predictions__version_id=version.pk if version else 0)
    joined = items.annotate(said=FilteredRelation("predictions", condition=by_version))
    # Not in the join's condition, where Django would join every version's predictions a second time.
    shown = on_display("said__content_id", item="")
    return joined.annotate(group=field_value(by), judged=ExpressionWrapper(shown, BooleanField()))


def tallies(items: QuerySet[Item], closings: Floats, version: PromptVersion | None, by: str) -> list[Tally]:
    rows = (
        with_periods(_with_verdicts(items, version, by), closings)
        .values_list(*PERIOD, "group", "judged", "said__value")
        .annotate(Count("pk"))
    )
    return [
        Tally((day, closed, share), group, hashable(value) if judged else UNJUDGED, size)
        for day, closed, share, group, judged, value, size in rows
    ]


def groups_and_verdicts(
    items: QuerySet[Item], version: PromptVersion | None, by: str
) -> dict[int, tuple[str | None, Hashable]]:
    rows = _with_verdicts(items, version, by).values_list("pk", "group", "judged", "said__value")
    return {item: (group, hashable(value) if judged else UNJUDGED) for item, group, judged, value in rows}


def sizes_by(counted: list[Tally], key: Callable[[Tally], Key]) -> Counter[Key]:
    sizes: Counter[Key] = Counter()
    for tally in counted:
        sizes[key(tally)] += tally.size
    return sizes


def commonest_groups(counted: list[Tally]) -> list[str | None]:
    sizes = sizes_by(counted, lambda tally: tally.group)
    return sorted(sizes, key=lambda group: (-sizes[group], group or ""))[:MAX_VALUES]


def fields_to_offer() -> list[str]:
    """The fields that split recent traffic into a few groups."""
    values: defaultdict[str, set[Any]] = defaultdict(set)
    rows = Item.objects.order_by("-pk").values_list("facets", "signals")[:ITEMS_LOOKED_AT]
    for facets, signals in rows:
        for field, value in (facets | signals).items():
            if isinstance(value, str | int):
                values[field].add(value)
    most = min(MAX_VALUES_OFFERED, len(rows) // 2)
    return sorted(field for field, seen in values.items() if 1 < len(seen) <= most)
