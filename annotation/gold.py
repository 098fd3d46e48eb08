"""What follows from an item's labels and leases: its gold, and the counts that the queue reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from annotation.models import Lane, on_display_sql
from annotation.schemes import Scheme
from tenancy.models import Project
from tenancy.sql import as_json, fetch


class Revision(NamedTuple):
    annotator: int
    answers: dict[str, Any]
    adjudicates: bool
    saw_verdict: bool
    blind: bool
    on_display: bool


_SHOWN = on_display_sql("l")
# Seeing the list's length, PostgreSQL would plan a prepared statement again for every label.
_ITEMS = "ANY((SELECT %(items)s::bigint[])::bigint[])"
_ANSWERED = "SELECT jsonb_object_keys(answers) FROM annotation_label l WHERE item_id = i.id"
# A label on an earlier text still takes a place under the cap, but the audit needs another.
_RECOUNT = f"""
    UPDATE annotation_item i SET
        (labelled, has_blind_label) = (
            SELECT count(DISTINCT annotator_id), coalesce(bool_or(blind AND {_SHOWN}), false)
            FROM annotation_label l WHERE item_id = i.id AND lane <> '{Lane.ADJUDICATION}'
        ),
        held = (
            SELECT count(*) FILTER (WHERE state = 'held') FROM annotation_assignment WHERE item_id = i.id
        ),
        seen_by = ARRAY(
            SELECT annotator_id FROM annotation_label l
            WHERE item_id = i.id AND lane <> '{Lane.ADJUDICATION}' AND {_SHOWN}
            UNION SELECT member_id FROM annotation_assignment a
            WHERE item_id = i.id AND (state = 'held' OR state <> 'expired' AND {on_display_sql("a")})
            ORDER BY 1
        ),
        outdated_answers = CASE WHEN shown_since = 0 THEN outdated_answers
            ELSE ARRAY({_ANSWERED} EXCEPT {_ANSWERED} AND {_SHOWN} ORDER BY 1) END
    WHERE id = {_ITEMS}
"""
_WRITE_GOLD_AND_RECOUNT = f"""
    WITH decided AS (
        SELECT * FROM jsonb_to_recordset(%(gold)s::jsonb)
            AS g(item bigint, scheme text, answered bool, value jsonb, adjudicated bool, blind_value jsonb)
    ), written AS (
        INSERT INTO annotation_gold (project_id, item_id, scheme, value, adjudicated, blind_value)
        SELECT %(project)s, item, scheme, value, adjudicated, blind_value FROM decided WHERE answered
        ON CONFLICT (item_id, scheme) DO UPDATE SET (value, adjudicated, blind_value)
            = (excluded.value, excluded.adjudicated, excluded.blind_value)
    ), withdrawn AS (
        DELETE FROM annotation_gold g USING decided d
        WHERE g.item_id = {_ITEMS}
          AND (g.item_id, g.scheme) = (d.item, d.scheme) AND NOT d.answered
    )
    {_RECOUNT}
"""


def recount(items: Sequence[int]) -> None:
    """Bring locked items' counts in line with their labels and leases."""
    fetch(_RECOUNT, {"items": list(items)})


def refresh_gold(project: Project, schemes: Sequence[Scheme], items: Sequence[int]) -> None:
    """Work out locked items' gold from the labels on what they display, and recount them."""
    history: defaultdict[int, list[Revision]] = defaultdict(list)
    for item, annotator, answers, *flags in fetch(
        f"""
        SELECT item_id, annotator_id, answers::text, lane = '{Lane.ADJUDICATION}', saw_verdict, blind,
            (SELECT {_SHOWN} FROM annotation_item i WHERE id = l.item_id)
        FROM annotation_label l WHERE item_id = {_ITEMS} ORDER BY item_id, id
        """,
        {"items": list(items)},
        prepared=len(items) == 1,
    ):
        history[item].append(Revision(annotator, msgspec.json.decode(answers), *flags))
    gold = [row for item, revisions in history.items() for row in _gold_rows(item, schemes, revisions)]
    params = {"project": project.pk, "items": list(items), "gold": as_json(gold)}
    fetch(_WRITE_GOLD_AND_RECOUNT, params, prepared=len(items) == 1)


def _gold_rows(item: int, schemes: Sequence[Scheme], revisions: list[Revision]) -> Iterator[dict[str, Any]]:
    counted = [each for each in revisions if each.on_display]
    # Reading people's answers is an adjudicator's job; only a verdict keeps their decision out of the audit.
    unaided = [each for each in counted if each.blind or (each.adjudicates and not each.saw_verdict)]
    for scheme in schemes:
        if any(scheme.name in revision.answers for revision in revisions):
            answered, value, adjudicated = _decide(scheme, counted)
            yield {
                "item": item,
                "scheme": scheme.name,
                "answered": answered,
                "value": value,
                "adjudicated": adjudicated,
                "blind_value": _decide(scheme, unaided)[1],
            }


def _decide(scheme: Scheme, revisions: list[Revision]) -> tuple[bool, Any, bool]:
    """Whether anyone answered, the gold, and whether an adjudication gave it."""
    for revision in reversed(revisions):
        if revision.adjudicates and scheme.name in revision.answers:
            return True, revision.answers[scheme.name], True
    latest = {revision.annotator: revision.answers for revision in revisions if not revision.adjudicates}
    values = [answers[scheme.name] for answers in latest.values() if scheme.name in answers]
    return bool(values), scheme.gold(values) if values else None, False
