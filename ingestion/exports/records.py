"""Everything that is known of each item, read a little at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from django.db.models import QuerySet
from msgspec import Raw

from annotation.blindness import expose
from annotation.judgements import UNAIDED, Judgements, Kind
from annotation.models import Exposure, Item, on_display_sql
from annotation.settings import TaskSettings
from calibration.handoff.machine_labels import machine_labels
from ingestion.rows import BATCH_BYTES, BATCH_ROWS
from tenancy.access import Access
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sql import fetch

Record = dict[str, Any]

LONGEST_COLUMN = 400

_decode = msgspec.json.decode
_top_level = msgspec.json.Decoder(dict[str, Raw]).decode


@dataclass(frozen=True)
class Selection:
    project: Project
    items: QuerySet[Item]
    # Who will see the result. None for the operator's command.
    access: Access | None = None
    with_verdicts: bool = True
    with_data: bool = True
    # Being selected at all tells what a judge said of an item.
    chosen_by_verdict: bool = False


def record_batches(selection: Selection) -> Iterator[list[Record]]:
    """In order of arrival. A response streams after its view has returned, so each read opens the scope."""
    after = 0
    while True:
        with project_scope(selection.project):
            following = selection.items.filter(pk__gt=after).order_by("pk")
            pks = list(following.values_list("pk", flat=True)[:BATCH_ROWS])
        if not pks:
            return
        after = pks[-1]
        for part in _small_parts(pks) if selection.with_data else [pks]:
            with project_scope(selection.project):
                records = _read(selection, part)
            yield records


def _small_parts(pks: list[int]) -> Iterator[list[int]]:
    # PostgreSQL knows a payload's length without reading it.
    sizes = fetch(
        """
        SELECT id, (SELECT octet_length(data) FROM annotation_content WHERE id = i.content_id)
        FROM annotation_item i WHERE id = ANY(%s::bigint[]) ORDER BY id
        """,
        [pks],
    )
    part, total = [], 0
    for pk, size in sizes:
        part.append(pk)
        if (total := total + size) >= BATCH_BYTES:
            yield part
            part, total = [], 0
    if part:
        yield part


_ITEMS = f"""
    SELECT id, external_id, title, content_id, arrived_at, audit_member, audit_draw, audit_share,
        priority, rule, signals::text, badge <> blind_badge OR signals ? '{UNAIDED}',
        CASE WHEN %s THEN (SELECT data FROM annotation_content WHERE id = i.content_id) ELSE 'null' END
    FROM annotation_item i WHERE id = ANY(%s::bigint[]) ORDER BY id
"""


def _items(selection: Selection, pks: list[int]) -> tuple[dict[int, Record], set[int]]:
    """The records, and the items whose badge or signals tell of a verdict."""
    records, swayed = {}, set()
    for row in fetch(_ITEMS, [selection.with_data, pks]):
        pk, name, title, revision, arrived, member, draw, share, priority, rule, signals, by_model, data = row
        records[pk] = record = {
            "id": name,
            # Passed on as it was stored, so every digit and the order of keys survive.
            "data": Raw(data),
            "labels": [],
            "gold": {},
            "verdicts": [],
            "adjudicated": [],
            "earlier_labels": [],
            "earlier_data": {},
            "title": title,
            "revision": revision,
            "arrived_at": arrived,
            "audit": {"member": member, "draw": draw, "share": share},
        }
        if selection.with_verdicts:
            record.update(priority=priority, rule=rule, signals=Raw(signals), machine_label=None)
            if by_model:
                swayed.add(pk)
    return records, swayed


def _read(selection: Selection, pks: list[int]) -> list[Record]:
    records, swayed = _items(selection, pks)
    answered = _add_labels(selection, records)
    _add_gold(records)
    if selection.with_verdicts:
        swayed |= _add_verdicts(records)
        for pk, label in machine_labels(records).items():
            records[pk]["machine_label"] = label
    if selection.access:
        judgements_in = Judgements(TaskSettings.of(selection.project))
        told = {Kind.VERDICT: swayed, Kind.ANSWERS: answered}
        for pk in records if selection.with_data else ():
            for kind in judgements_in(_columns(records[pk]["data"])):
                told[kind].add(pk)
        expose(selection.access, records if selection.chosen_by_verdict else swayed, Exposure.Kind.VERDICT)
        expose(selection.access, answered, Exposure.Kind.ANSWERS)
    # An exception caught inside the ORM can keep this frame until the next collection, so leave it empty.
    return [records.pop(pk) for pk in list(records)]


def _columns(payload: Raw) -> dict[str, Any]:
    """A payload without the inside of its long fields, which would take longer to read than to export."""
    fields = _top_level(payload)
    return {key: _decode(raw) if len(raw) <= LONGEST_COLUMN else "…" for key, raw in fields.items()}


_LABEL_KEYS = (
    *("annotator", "note", "lane", "blind", "saw_verdict", "saw_answers", "saw_badge"),
    *("seconds", "revision", "outdated", "created_at"),
)
_LABELS = f"""
    SELECT l.item_id, l.annotator_id, l.is_current, l.answers::text, m.name, l.note, l.lane, l.blind,
        l.saw_verdict, l.saw_answers, l.saw_badge, l.seconds, l.content_id,
        (SELECT NOT {on_display_sql("l")} FROM annotation_item i WHERE id = l.item_id), l.created_at
    FROM annotation_label l JOIN tenancy_member m ON m.id = l.annotator_id
    WHERE l.item_id = ANY(%s::bigint[]) ORDER BY l.id
"""


def _add_labels(selection: Selection, records: dict[int, Record]) -> set[int]:
    """Returns the items that someone other than the reader has answered."""
    reader = selection.access.member.pk if selection.access else None
    answered, earlier = set(), set()
    for item, annotator, current, answers, *details in fetch(_LABELS, [list(records)]):
        label = dict(zip(_LABEL_KEYS, details, strict=True), answers=_decode(answers))
        records[item]["labels" if current else "earlier_labels"].append(label)
        if annotator != reader:
            answered.add(item)
        if label["revision"] != records[item]["revision"]:
            earlier.add(label["revision"])
    if earlier and selection.with_data:
        query = "SELECT item_id, id, data FROM annotation_content WHERE id = ANY(%s::bigint[])"
        for item, revision, data in fetch(query, [list(earlier)]):
            records[item]["earlier_data"][str(revision)] = Raw(data)
    return answered


def _add_gold(records: dict[int, Record]) -> None:
    query = """
        SELECT item_id, scheme, value::text, adjudicated FROM annotation_gold
        WHERE item_id = ANY(%s::bigint[]) AND value IS NOT NULL ORDER BY scheme
    """
    for item, scheme, value, adjudicated in fetch(query, [list(records)]):
        records[item]["gold"][scheme] = _decode(value)
        if adjudicated:
            records[item]["adjudicated"].append(scheme)


_VERDICTS = f"""
    SELECT p.item_id, v.scheme, v.judge, v.public_id,
        EXISTS (SELECT FROM judging_currentversion WHERE version_id = v.id),
        coalesce(p.value::text, 'null'), p.confidence, p.samples::text, p.reasoning,
        p.content_id, p.created_at,
        (SELECT NOT {on_display_sql("p")} FROM annotation_item i WHERE id = p.item_id)
    FROM judging_prediction p JOIN judging_promptversion v ON v.id = p.version_id
    WHERE p.item_id = ANY(%s::bigint[]) AND NOT v.private AND v.origin <> 'probe' ORDER BY v.id
"""


def _add_verdicts(records: dict[int, Record]) -> set[int]:
    """Returns the items that have any."""
    found = defaultdict(list)
    for *row, outdated in fetch(_VERDICTS, [list(records)]):
        item, scheme, judge, version, current, value, confidence, samples, reasoning, revision, created = row
        found[item].append(
            {
                "scheme": scheme,
                "judge": judge,
                "version": version,
                "current": current,
                "value": _decode(value),
                "confidence": confidence,
                "samples": Raw(samples),
                "reasoning": reasoning,
                "revision": revision,
                "outdated": outdated,
                "created_at": created,
            }
        )
    for item, verdicts in found.items():
        records[item]["verdicts"] = verdicts
    return set(found)
