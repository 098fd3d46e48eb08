"""The judge's verdict beside the review form, with the running kappa."""

from typing import Any, NamedTuple

import msgspec

from annotation.models import Item, on_display_sql
from annotation.settings import TaskSettings
from judging.runs.arrivals import judge_soon
from judging.settings import JudgeSettings, judged_schemes
from stats.classification import accuracy, kappa_value
from stats.confusion import Confusion
from tenancy.models import Project
from tenancy.sql import fetch
from tenancy.text import load_json

# The running kappa looks back this many labels, so that it costs the same in a project of any size.
RUNNING_LABELS = 500
# With many schemes it looks back less far: at this many answers in all.
RUNNING_PAIRS = 5000
# With compute_on_demand, this many of the next items in the queue are judged ahead of their reviewers.
LOOK_AHEAD = 10

_VERDICTS = f"""
    SELECT c.scheme, v.id, v.judge, v.model = '{{}}', p.value::text, p.confidence, p.reasoning, p.omitted > 0
    FROM judging_currentversion c
    JOIN judging_promptversion v ON v.id = c.version_id
    LEFT JOIN judging_prediction p
        ON p.version_id = v.id AND p.item_id = %(item)s
            AND (SELECT {on_display_sql("p")} FROM annotation_item i WHERE id = %(item)s)
    WHERE c.project_id = %(project)s
"""
_LACKING = f"""
    SELECT id FROM (
        SELECT id, shown_since, shown_before, false AS audit_member FROM annotation_item WHERE id = %(item)s
        UNION (
            SELECT id, shown_since, shown_before, audit_member FROM annotation_item
            WHERE project_id = %(project)s AND wanted > labelled + held AND NOT settled AND seen_by = '{{}}'
            ORDER BY seen_by, position, id LIMIT %(ahead)s
        )
    ) i
    WHERE NOT audit_member
      AND NOT EXISTS (SELECT FROM judging_waiting WHERE item_id = i.id AND scheme = %(scheme)s)
      AND NOT EXISTS (
        SELECT FROM judging_prediction p
        WHERE item_id = i.id AND version_id = %(version)s AND {on_display_sql("p")}
      )
"""
# Subqueries keep this to two index probes for each label and scheme, whatever the planner believes.
_RUNNING = f"""
    WITH i AS MATERIALIZED (
        SELECT id, shown_since, shown_before FROM annotation_item WHERE id = ANY(ARRAY(
            SELECT item_id FROM annotation_label WHERE project_id = %(project)s
            ORDER BY id DESC LIMIT %(labels)s
        ))
    )
    SELECT scheme, json_agg(json_build_array(gold, judged, items))::text FROM (
        SELECT v.scheme,
            (SELECT value FROM annotation_gold WHERE item_id = i.id AND scheme = v.scheme) AS gold,
            (
                SELECT value FROM judging_prediction p
                WHERE item_id = i.id AND version_id = v.id AND {on_display_sql("p")}
            ) AS judged,
            count(*) AS items
        FROM judging_promptversion v, i
        WHERE v.id = ANY(%(versions)s::bigint[]) AND i.id <> ALL(v.learned_from) GROUP BY 1, 2, 3
    ) cells GROUP BY scheme
"""


class Stored(NamedTuple):
    """A scheme's current version, and what it has said of an item, if anything."""

    version: int
    judge: str
    imported: bool
    value: str | None
    confidence: float | None
    reasoning: str | None
    shortened: bool | None


def inline_verdicts(project: Project, item: Item) -> list[dict[str, Any]]:
    """Only what is stored: a missing verdict is left to a worker, so the page never waits for a model."""
    settings = JudgeSettings.of(project)
    inline = settings.judge_alignment.inline
    if not inline.enabled:
        return []
    params = {"project": project.pk, "item": item.pk}
    current = {name: Stored(*rest) for name, *rest in fetch(_VERDICTS, params)}
    verdicts = []
    for scheme in TaskSettings.of(project).annotation_schemes:
        if not scheme.categories or (inline.schemas and scheme.name not in inline.schemas):
            continue
        stored = current.get(scheme.name)
        can_ask = not stored.imported if stored else scheme in judged_schemes(project)
        if inline.compute_on_demand and settings.model and can_ask:
            wanted = {
                "scheme": scheme.name,
                "version": stored.version if stored else None,
                "ahead": LOOK_AHEAD,
            }
            judge_soon(project, scheme.name, [pk for (pk,) in fetch(_LACKING, params | wanted)])
        if stored and stored.value and (label := load_json(stored.value)) in scheme.categories:
            verdicts.append(
                {
                    "scheme": scheme.name,
                    "label": label,
                    "label_text": scheme.describe(label),
                    "confidence": stored.confidence,
                    "reasoning": stored.reasoning,
                    "judge": stored.judge,
                    "shortened": stored.shortened,
                }
            )
    running = _running_agreement(
        project, {each["scheme"]: current[each["scheme"]].version for each in verdicts}
    )
    return [each | {"agreement": running[each["scheme"]]} for each in verdicts]


def _running_agreement(project: Project, versions: dict[str, int]) -> dict[str, dict[str, Any]]:
    """By scheme, given its current version."""
    if not versions:
        return {}
    looked_back = min(RUNNING_LABELS, RUNNING_PAIRS // len(versions))
    params = {"project": project.pk, "versions": list(versions.values()), "labels": looked_back}
    counted, running = dict(fetch(_RUNNING, params)), {}
    for name in versions:
        labels = TaskSettings.of(project).scheme(name).categories or ()
        known, cells = set(labels), msgspec.json.decode(counted.get(name, "[]"))
        table = Confusion.from_cells((cell for cell in cells if known.issuperset(cell[:2])), labels)
        running[name] = {"kappa": kappa_value(table), "agreement_rate": accuracy(table).value, "n": table.n}
    return running
