"""Marks the items that a resend changed after they were labelled or judged."""

import hashlib
from collections import defaultdict
from typing import Any

import msgspec
from django.db import migrations

from annotation.display import build_view, view_as_text
from annotation.gold import refresh_gold
from annotation.settings import TaskSettings
from tenancy.sql import as_json, fetch

AT_ONCE = 250
RESENT = """
    SELECT i.id FROM annotation_item i JOIN annotation_content c ON c.item_id = i.id AND c.id <> i.content_id
    WHERE i.project_id = %(project)s
    UNION
    SELECT i.id FROM annotation_item i JOIN judging_prediction p ON p.item_id = i.id AND p.content_id <> i.content_id
    WHERE i.project_id = %(project)s ORDER BY 1
"""
CONTENTS = "SELECT item_id, id, data FROM annotation_content WHERE item_id = ANY(%s::bigint[])"
PREDICTIONS = """
    SELECT p.item_id, p.content_id, v.model = '{}', p.length,
        ARRAY(SELECT digest FROM judging_verdict WHERE version_id = v.id AND item_id = p.item_id)
    FROM judging_prediction p JOIN judging_promptversion v ON v.id = p.version_id
    WHERE p.item_id = ANY(%s::bigint[])
"""
MARK = """
    UPDATE annotation_item i SET shown_since = content_id, shown_before = s.before
    FROM jsonb_to_recordset(%s::jsonb) AS s(id bigint, before bigint[]) WHERE i.id = s.id
"""


def find_changed_items(apps: Any, schema_editor: object) -> None:
    Project, Job = apps.get_model("tenancy", "Project"), apps.get_model("jobs", "Job")
    for project in Project._base_manager.all():
        resent = [item for (item,) in fetch(RESENT, {"project": project.pk})]
        if sum(mark(project, resent[start : start + AT_ONCE]) for start in range(0, len(resent), AT_ONCE)):
            current = fetch(
                "SELECT version_id FROM judging_currentversion WHERE project_id = %s", [project.pk]
            )
            for (version,) in current:
                Job._base_manager.create(project=project, kind="judge-signals", params={"version": version})


def mark(project: Any, items: list[int]) -> int:
    settings = TaskSettings.of(project)
    texts: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for item, content, data in fetch(CONTENTS, [items]):
        texts[item][content] = view_as_text(build_view(settings, msgspec.json.decode(data))).text
    now = {item: contents[max(contents)] for item, contents in texts.items()}
    alike = {item: {content: text == now[item] for content, text in texts[item].items()} for item in texts}
    for item, content, imported, length, digests in fetch(PREDICTIONS, [items]):
        if content not in texts[item] and not alike[item].get(content):
            # The judged text is gone. A model's verdicts kept its hash; imported ones, only its length.
            digest = int.from_bytes(hashlib.blake2b(now[item].encode(), digest_size=8).digest(), signed=True)
            alike[item][content] = (
                length == len(now[item]) if imported else digests == [digest] * len(digests)
            )
    changed: list[dict[str, Any]] = [
        {"id": item, "before": [content for content, same in contents.items() if same]}
        for item, contents in alike.items()
        if not all(contents.values())
    ]
    fetch(MARK, [as_json(changed)])
    schemes = [*settings.annotation_schemes, *settings.retired_schemes]
    refresh_gold(project, schemes, [row["id"] for row in changed])
    return len(changed)


class Migration(migrations.Migration):
    dependencies = [
        ("judging", "0003_displayed_content"),
        ("annotation", "0003_displayed_content"),
        ("jobs", "0002_retry_at"),
    ]

    operations = [migrations.RunPython(find_changed_items, migrations.RunPython.noop)]
