"""Machine labels, wherever items are shown."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.blindness import expose
from annotation.extensions import ItemFilter
from annotation.models import Exposure, Item
from calibration.handoff.models import MachineLabel
from calibration.handoff.settings import HandoffSettings
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.models import Project

MARK = "Settled by the judge"


def machine_labels(items: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Of the settled items among these. Whoever is shown one has seen a verdict."""
    rows = MachineLabel.objects.filter(pk__in=list(items), item__settled=True).values_list(
        "pk", "certificate__terms__scheme", "value", "confidence", "certificate_id", "created_at"
    )
    keys = ("scheme", "value", "confidence", "certificate", "created_at")
    return {item: dict(zip(keys, values, strict=True)) for item, *values in rows}


def marks(project: Project, items: Sequence[Item]) -> dict[int, str]:
    return {item.pk: MARK for item in items if item.settled}


def item_panel(access: Access, item: Item) -> SafeString | None:
    if not item.settled or not (label := machine_labels([item.pk]).get(item.pk)):
        return None
    expose(access, [item.pk], Exposure.Kind.VERDICT)
    return render_to_string(
        "handoff/item.html", {"access": access, "project": access.project, "label": label}
    )


def _by_settling(access: Access, items: QuerySet[Item], value: str) -> QuerySet[Item]:
    if value.lower() not in ("yes", "no"):
        raise Refused("settled should be yes or no.")
    return items.filter(settled=value.lower() == "yes")


def _choices(project: Project) -> list[tuple[str, str]]:
    return [("yes", MARK), ("no", "Left to people")] if HandoffSettings.of(project).handoff else []


FILTER = ItemFilter("settled", "Hand-off", _by_settling, _choices)
