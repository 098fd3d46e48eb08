"""Takes evaluators' scores, and rules on verdict columns, out of the badges that blind reviewers see."""

from typing import Any

from django.db import migrations

from tenancy.sql import fetch

# Only scores that stand for quality set `score`, and none of those is a user's feedback.
MARK = """
    UPDATE annotation_item SET signals = signals || jsonb_build_object(
        'unaided',
        coalesce(signals -> 'unaided', '{}') || jsonb_build_object(
            'score', '',
            'scores', (SELECT jsonb_object_agg(name, ''::text) FROM jsonb_object_keys(signals -> 'scores') name)
        )
    )
    WHERE signals ? 'score' AND jsonb_typeof(signals -> 'scores') = 'object'
"""


def mark_scores(apps: Any, schema_editor: object) -> None:
    Project, Job = apps.get_model("tenancy", "Project"), apps.get_model("jobs", "Job")
    fetch(MARK)
    for project in Project._base_manager.all():
        if "triage" in project.config:
            Job._base_manager.create(project=project, kind="rescore")


class Migration(migrations.Migration):
    dependencies = [("ingestion", "0001_initial"), ("jobs", "0002_retry_at")]

    operations = [migrations.RunPython(mark_scores, migrations.RunPython.noop)]
