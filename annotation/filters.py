"""Choosing items by query parameters, for the item browser, the API and exports."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Collate

from annotation import extensions
from annotation.digests import narrowed
from annotation.extensions import ItemFilter
from annotation.judgements import Judgements
from annotation.models import CHANGED, WAITING, Assignment, Content, Gold, Item, Label, PayloadDigest
from annotation.review.models import Flag
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.api import check_parameters
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.sql import as_json
from tenancy.text import clean_text

Items = QuerySet[Item]


def active_filters(params: Mapping[str, Any]) -> list[tuple[ItemFilter, str]]:
    values = (
        (each, clean_text(str(params.get(each.param) or "")).strip()) for each in extensions.item_filters
    )
    return [(each, value) for each, value in values if value]


def filter_names() -> list[str]:
    return [each.param for each in extensions.item_filters]


def filter_items(access: Access, params: Mapping[str, Any], *, besides: Sequence[str] = ()) -> Items:
    """`besides` names the parameters that are not filters. Any other is refused."""
    check_parameters(params, [*filter_names(), *besides])
    items = Item.objects.all()
    for item_filter, value in active_filters(params):
        items = item_filter.apply(access, items, value)
    return items


def reveals_verdict(project: Project, params: Mapping[str, Any]) -> bool:
    """Whether being listed under these filters tells what a judge said of an item."""
    tells = ((each.reveals_verdict, value) for each, value in active_filters(params))
    return any(reveals(project, value) if callable(reveals) else reveals for reveals, value in tells)


def _search(access: Access, items: Items, words: str) -> Items:
    # Ids sort as bytes, and under that collation only ASCII has letter case.
    items = narrowed(access.project, items, words).alias(name=Collate("external_id", "default"))
    return items.filter(Q(name__icontains=words) | Q(title__icontains=words))


def _search_payloads(access: Access, items: Items, words: str) -> Items:
    # A scalar subquery is run item by item. Given a join, PostgreSQL would read every tenant's payloads.
    payload = Subquery(
        Content.objects.filter(pk=OuterRef("content_id")).values("data"), output_field=TextField()
    )
    text = _as_in_json(words)
    return (
        narrowed(access.project, items, text, PayloadDigest)
        .alias(payload=payload)
        .filter(payload__icontains=text)
    )


def _as_in_json(text: str) -> str:
    return as_json(text)[1:-1]


def _has_gold(**lookup: Any) -> Exists:
    return Exists(Gold.objects.filter(item=OuterRef("pk"), **lookup))


STATES = {
    "waiting": "Waiting in the queue",
    "labelled": "Labelled",
    "several": "Labelled by several",
    "unlabelled": "Not labelled",
    "tied": "Tied",
    "adjudicated": "Adjudicated",
    "changed": "Changed since labelled",
    "skipped": "Skipped",
    "flagged": "Flagged by an annotator",
    "audit": "Drawn for the audit",
    "next": "Marked to review next",
}


def _in_state(access: Access, items: Items, state: str) -> Items:
    conditions = {
        "waiting": WAITING,
        "labelled": Q(labelled__gt=0),
        "several": Q(labelled__gt=1),
        "unlabelled": Q(labelled=0),
        "tied": _has_gold(value__isnull=True),
        "adjudicated": _has_gold(adjudicated=True),
        "changed": CHANGED,
        "skipped": Exists(Assignment.objects.filter(item=OuterRef("pk"), state=Assignment.State.SKIPPED)),
        "flagged": Exists(Flag.objects.filter(item=OuterRef("pk"), resolved_at=None)),
        "audit": Q(audit_member=True),
        "next": Q(review_next=True, wanted__gt=F("labelled")),
    }
    if state not in conditions:
        raise Refused(f"state should be one of {', '.join(STATES)}.")
    return items.filter(conditions[state])


def label_choices(project: Project) -> list[tuple[str, str]]:
    schemes = TaskSettings.of(project).annotation_schemes
    return [
        (f"{scheme.name}:{value}", f"{scheme.name}: {value}" if len(schemes) > 1 else str(value))
        for scheme in schemes
        for value in scheme.categories or [option.name for option in scheme.options]
    ]


def scheme_and_label(project: Project, value: str, param: str) -> tuple[Scheme, str]:
    """From `scheme:label`, or the label alone in a project with one scheme."""
    schemes = TaskSettings.of(project).annotation_schemes
    named = [(s, value[len(s.name) + 1 :]) for s in schemes if value.startswith(f"{s.name}:")]
    if not named and len(schemes) != 1:
        raise Refused(f"{param} should be written scheme:label.")
    return named[0] if named else (schemes[0], value)


def _with_gold(access: Access, items: Items, value: str) -> Items:
    scheme, label = scheme_and_label(access.project, value, "label")
    if scheme.categories:
        return items.filter(_has_gold(scheme=scheme.name, value=scheme.clean(label)))
    member = {"label": label} if scheme.marks_text else label
    return items.filter(_has_gold(scheme=scheme.name, value__contains=[member]))


def _by_annotator(access: Access, items: Items, name: str) -> Items:
    return items.filter(Exists(Label.objects.filter(item=OuterRef("pk"), annotator__name=name)))


_COMPARISON = re.compile(r"(?P<key>[^<>=!]+?)\s*(?:(?P<operator><=|>=|<|>|=)=?\s*(?P<value>.*))?", re.DOTALL)
# Python and PostgreSQL read this alike, and what it matches fits in a numeric.
_NUMBER = r"^[+-]?([0-9]{1,80}([.][0-9]{0,80})?|[.][0-9]{1,80})([eE][+-]?[0-9]{1,3})?$"


def _with_signal(access: Access, items: Items, text: str) -> Items:
    """`status=error`, `score<0.5`, or a name alone for items that have it."""
    match = _COMPARISON.fullmatch(text)
    if match is None:
        raise Refused("signal should be written like status=error or score<0.5.")
    # A signal stands in for the payload's key of that name, as it does for rules.
    value = "coalesce(annotation_item.signals #> %s::text[], annotation_item.facets -> %s::text)"
    params: list[Any] = [match["key"].split("."), match["key"]]
    if match["operator"] is None:
        return items.extra(where=[f"{value} IS NOT NULL"], params=params)
    wanted = match["value"]
    if re.match(_NUMBER, wanted):
        # Numeric text counts, as it does for rules.
        spelt = f"({value} #>> '{{}}')"
        number = f"""CASE jsonb_typeof({value}) WHEN 'number' THEN {value}::numeric
            WHEN 'string' THEN CASE WHEN {spelt} ~ '{_NUMBER}' THEN {spelt}::numeric END END"""
        return items.extra(where=[f"{number} {match['operator']} %s::numeric"], params=[*params * 4, wanted])
    if match["operator"] != "=":
        raise Refused(f"signal compares with {match['operator']} only to a number, not to {wanted!r}.")
    items = narrowed(access.project, items, _as_in_json(wanted))
    return items.extra(where=[f"upper({value} #>> '{{}}') = upper(%s)"], params=[*params, wanted])


def _signal_tells(project: Project, text: str) -> bool:
    match = _COMPARISON.fullmatch(text)
    return match is not None and Judgements(TaskSettings.of(project)).told_by(match["key"], match["value"])


def _day(param: str, text: str) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(text), time(), UTC)
    except ValueError:
        raise Refused(f"{param} should be a date such as 2027-01-31.") from None


def _until(access: Access, items: Items, text: str) -> Items:
    return items.filter(arrived_at__lte=_day("until", text) + timedelta(days=1, microseconds=-1))


FILTERS = [
    ItemFilter("q", "Search", _search),
    ItemFilter("text", "Anywhere in the trace", _search_payloads),
    ItemFilter("state", "State", _in_state, lambda project: list(STATES.items())),
    ItemFilter("label", "Label", _with_gold, label_choices),
    ItemFilter("annotator", "Annotator", _by_annotator),
    ItemFilter("signal", "Signal", _with_signal, None, _signal_tells),
    ItemFilter(
        "since", "From", lambda access, items, text: items.filter(arrived_at__gte=_day("since", text))
    ),
    ItemFilter("until", "To", _until),
]
