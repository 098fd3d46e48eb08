"""What a resend does to an item's labels and verdicts: nothing, unless it changes what is displayed."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from django.db.models import QuerySet

from annotation.display import display_alike
from annotation.gold import refresh_gold
from annotation.models import CHANGED, Item
from annotation.settings import TaskSettings
from tenancy.models import Project
from tenancy.sql import as_json, fetch

Payload = Mapping[str, Any]

_EARLIER = """
    SELECT c.item_id, c.id, c.data FROM annotation_content c JOIN annotation_item i ON i.id = c.item_id
    WHERE i.id = ANY(%s::bigint[]) AND c.id <> i.content_id ORDER BY c.id
"""
_SHOW = """
    UPDATE annotation_item i SET shown_since = content_id, shown_before = s.before, settled = false
    FROM jsonb_to_recordset(%s::jsonb) AS s(id bigint, before bigint[])
    WHERE i.id = s.id AND i.id = ANY(%s::bigint[])
"""
_KEEP = """
    UPDATE annotation_item i SET shown_before = ARRAY(
        SELECT unnest(shown_before) UNION SELECT content_id FROM annotation_label WHERE item_id = i.id
    ) WHERE id = ANY(%s::bigint[])
"""


def changed_since_labelled(scheme: str) -> QuerySet[Item]:
    """The items that have no gold for the scheme because its answers are about an earlier text."""
    return Item.objects.filter(CHANGED, outdated_answers__contains=[scheme])


def follow_resends(project: Project, resent: Iterable[tuple[int, Payload, Payload]]) -> list[int]:
    """Given locked items' last and new payloads, once those are stored. Returns those that look different."""
    settings = TaskSettings.of(project)
    changed = {item: new for item, old, new in resent if not display_alike(settings, old, new)}
    if not changed:
        return []
    alike: dict[int, list[int]] = {item: [] for item in changed}
    worked_on = set()
    # Only contents that were served or labelled are still there. The item may have gone back to one.
    for item, content, data in fetch(_EARLIER, [list(changed)]):
        worked_on.add(item)
        if display_alike(settings, msgspec.json.decode(data), changed[item]):
            alike[item].append(content)
    fetch(_SHOW, [as_json([{"id": item, "before": before} for item, before in alike.items()]), list(alike)])
    if worked_on:
        _refresh(project, sorted(worked_on))
    return list(changed)


def count_earlier_labels(project: Project, items: list[int]) -> None:
    """Take every text that these locked items were labelled on to read as the items do now."""
    fetch(_KEEP, [items])
    _refresh(project, items)


def _refresh(project: Project, items: list[int]) -> None:
    settings = TaskSettings.of(project)
    refresh_gold(project, [*settings.annotation_schemes, *settings.retired_schemes], items)
