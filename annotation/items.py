"""Storing items, and changing what is known of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from psycopg.errors import UniqueViolation

from annotation import extensions
from annotation.extensions import Change
from annotation.insertion import REVISION, Arrivals, Payload, copy_new, insert_absent, write_contents
from annotation.models import Content, Item
from annotation.placement import FIRST, PLACEMENT_COLUMNS, Placer, facets_of, overlay
from annotation.resends import follow_resends
from tenancy.errors import NotFound
from tenancy.models import Project
from tenancy.sql import THE_PROJECT, as_json, fetch, retried
from tenancy.text import MAX_BIGINT

Signals = Mapping[str, Any]
Merge = Callable[[Payload, Payload], Payload]
# Brings an item's signals into line with its payload, once that is merged.
Derive = Callable[[Payload, Signals], Signals]
_Combine = Callable[[Payload, Signals, Sequence["NewItem"]], tuple[Payload, Signals]]

# For so few items, round trips cost more than the work.
FEW = 128
# Of payloads that are read together. One that is over its share is read alone, when its turn comes.
READ_BYTES = 32 * 1024 * 1024

_encode = msgspec.json.encode
_decode = msgspec.json.decode
_fields = msgspec.structs.asdict


@dataclass(slots=True)
class NewItem:
    """`data` and `signals` are JSON that has been through `tenancy.text.clean_json`."""

    id: str
    data: Payload
    signals: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Stored:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    # Each item's primary key, by the sender's id.
    ids: dict[str, int] = field(default_factory=dict)


def merge_keys(old: Payload, new: Payload) -> Payload:
    return old | new


def store_items(
    project: Project, items: Iterable[NewItem], merge: Merge | None = None, derive: Derive | None = None
) -> Stored:
    """Add new items and merge resent ones, in one transaction. A repeat within `items` counts as a resend."""
    sent: dict[str, list[NewItem]] = {}
    for item in items:
        sent.setdefault(item.id, []).append(item)
    combine = partial(_combine, merge or merge_keys, derive)
    while sent:
        try:
            return retried(partial(_store, project, sent, combine))
        except IntegrityError as error:
            # Another sender has stored one of the ids meanwhile, and the next try will merge into it.
            cause = error.__cause__
            if not (isinstance(cause, UniqueViolation) and cause.diag.constraint_name == "item_identity"):
                raise
    return Stored()


def _store(project: Project, sent: dict[str, list[NewItem]], combine: _Combine) -> Stored:
    stored = Stored()
    changed: list[int] = []

    def add(insert: Callable[[Project, Placer, Arrivals], dict[str, int]], placer: Placer) -> None:
        if arrivals := {
            name: combine(first.data, overlay({}, first.signals), repeats)
            for name, (first, *repeats) in sent.items()
            if name not in stored.ids
        }:
            added = insert(project, placer, arrivals)
            stored.ids |= added
            stored.created += len(added)
            stored.updated += sum(len(sent[name]) - 1 for name in added)
            changed.extend(added.values())

    if len(sent) <= FEW:
        # Most are new, and a look for them first would cost as much as the insert.
        add(insert_absent, Placer(project))
    if waiting := [name for name in sent if name not in stored.ids]:
        placer = current_placer(project)
        changed += _merge_existing(project, placer, waiting, sent, combine, stored)
        add(copy_new, placer)
    announce(project, Change.CONTENT, changed)
    return stored


def _combine(
    merge: Merge, derive: Derive | None, data: Payload, signals: Signals, resends: Sequence[NewItem]
) -> tuple[Payload, Signals]:
    for resend in resends:
        data, signals = merge(data, resend.data), overlay(signals, resend.signals)
    return data, derive(data, signals) if derive else signals


def _merge_existing(
    project: Project,
    placer: Placer,
    names: list[str],
    sent: dict[str, list[NewItem]],
    combine: _Combine,
    stored: Stored,
) -> list[int]:
    found = fetch(
        f"""
        SELECT id FROM annotation_item
        WHERE id = ANY(ARRAY(
            SELECT (SELECT id FROM annotation_item WHERE {THE_PROJECT} AND external_id = name COLLATE "C")
            FROM jsonb_array_elements_text(%(names)s::jsonb) name
        ))
        ORDER BY id FOR NO KEY UPDATE
        """,
        {"project": project.pk, "names": as_json(names)},
    )
    rows: list[dict[str, Any]] = []
    rewritten, earlier = {}, {}
    for item, name, old_signals, old_data in read_locked([item for (item,) in found]):
        stored.ids[name] = item
        # A merge may change its first argument, so the comparison is with the text.
        before = _encode(old_data)
        data, signals = combine(old_data, old_signals, sent[name])
        if _encode(data) != before:
            rewritten[item], earlier[item] = data, before
        elif signals == old_signals:
            stored.unchanged += len(sent[name])
            continue
        stored.updated += len(sent[name])
        rows.append(
            placed_row(placer, item, name, data, signals) | {"facets": facets_of(data, placer.not_facets)}
        )
    if rewritten:
        numbers = fetch(
            "SELECT nextval('annotation_content_id_seq') FROM generate_series(1, %s)", [len(rewritten)]
        )
        content_of = {item: content for item, (content,) in zip(rewritten, numbers, strict=True)}
        write_contents(project, [(content_of[item], item, data) for item, data in rewritten.items()])
        for row in rows:
            row["content"] = content_of.get(row["id"])
    write_placements(rows)
    _drop_unused_contents(list(rewritten))
    resent = ((item, _decode(earlier[item]), data) for item, data in rewritten.items())
    announce(project, Change.DISPLAY, follow_resends(project, resent))
    return [row["id"] for row in rows]


def _drop_unused_contents(items: list[int]) -> None:
    """A trace that arrives span by span would otherwise take space in the square of its length."""
    if not items:
        return
    users = [
        f'AND NOT EXISTS (SELECT FROM "{relation.related_model._meta.db_table}" u '  # type: ignore[union-attr]
        f'WHERE u."{relation.field.column}" = c.id)'  # type: ignore[union-attr]
        for relation in Content._meta.get_fields(include_hidden=True)
        if relation.auto_created and not relation.concrete and relation.related_model is not Item
    ]
    fetch(
        f"""
        DELETE FROM annotation_content WHERE id IN (
            SELECT c.id FROM annotation_content c JOIN annotation_item i ON i.id = c.item_id
            WHERE i.id = ANY(%s::bigint[]) AND c.id <> i.content_id {" ".join(users)}
            FOR UPDATE OF c SKIP LOCKED
        )
        """,
        [items],
    )


def current_placer(project: Project) -> Placer:
    """A placer under the latest settings. Re-scoring waits for this transaction to end."""
    [(revision, _)] = fetch(REVISION, {"project": project.pk}, prepared=True)
    if revision != project.config_revision:
        project.refresh_from_db(fields=["config", "config_revision"])
    return Placer(project)


def wait_for_placers(project: Project) -> None:
    """Wait for all who are storing or placing the project's items, and hold up others until the commit."""
    fetch("SELECT pg_advisory_xact_lock(hashtextextended('placing', %s))", [project.pk])


def lock_items(project: Project, items: Iterable[int]) -> list[int]:
    """Lock the project's items among these, always in the same order, and return them."""
    locked = fetch(
        "SELECT id, project_id FROM annotation_item WHERE id = ANY(%s::bigint[]) "
        "ORDER BY id FOR NO KEY UPDATE",
        [list(items)],
    )
    return [item for item, owner in locked if owner == project.pk]


def read_locked(items: list[int]) -> Iterable[tuple[int, str, dict[str, Any], Payload]]:
    """Id, name, signals and payload. It follows the lock, so that it sees what the last holder wrote."""
    return ((item, name, _decode(signals), data) for item, name, signals, _, data in _read(items))


def each_payload(items: list[int]) -> Iterable[tuple[int, int, Payload]]:
    """Item, content and payload, for more than may fit in memory. The ids come from a scoped query."""
    return ((item, content, data) for item, _, _, content, data in _read(items))


def _read(items: list[int]) -> Iterator[tuple[int, str, str, int, Payload]]:
    if not items:
        return
    for item, name, signals, content, data in fetch(
        """
        SELECT id, external_id, signals::text, content_id,
            (SELECT data FROM annotation_content WHERE id = i.content_id AND octet_length(data) <= %s::bigint)
        FROM annotation_item i WHERE id = ANY(%s::bigint[])
        """,
        [READ_BYTES // len(items) if len(items) > 1 else MAX_BIGINT, items],
    ):
        if data is not None:
            yield item, name, signals, content, _decode(data)
        elif len(items) > 1:
            yield from _read([item])


def placed_row(
    placer: Placer, item: int, name: str, data: Payload, signals: Mapping[str, Any]
) -> dict[str, Any]:
    return _fields(placer.place(name, data, signals)) | {"id": item, "signals": signals}


_PLACED = "title, priority, rule, badge, blind_badge, position, wanted, signals, facets, content_id"
# An item that a manager put first stays first, and one that an adjudication closed stays closed.
_NEWLY_PLACED = f"""
    s.title, s.priority, s.rule, s.badge, s.blind_badge,
    CASE WHEN i.review_next THEN {FIRST}::float8 ELSE s.position END,
    CASE WHEN i.wanted = 0 THEN i.wanted ELSE s.wanted END,
    s.signals, coalesce(s.facets, i.facets), coalesce(s.content, i.content_id)
"""
_WRITE_PLACEMENTS = f"""
    UPDATE annotation_item i SET ({_PLACED}) = ({_NEWLY_PLACED})
    FROM jsonb_to_recordset(%s::jsonb)
        AS s(id bigint, signals jsonb, facets jsonb, content bigint, {PLACEMENT_COLUMNS})
    WHERE i.id = s.id AND i.id = ANY(%s::bigint[])
      AND ({", ".join(f"i.{column}" for column in _PLACED.split(", "))}) IS DISTINCT FROM ({_NEWLY_PLACED})
"""


def write_placements(rows: list[dict[str, Any]]) -> None:
    if rows:
        fetch(_WRITE_PLACEMENTS, [as_json(rows), [row["id"] for row in rows]])


def set_signals(project: Project, signals: Mapping[int, Mapping[str, Any]]) -> None:
    """Merge signals into items, at every depth, and re-score them. A value of None removes its key."""

    def merge() -> None:
        placer = current_placer(project)
        rows = [
            placed_row(placer, item, name, data, merged)
            for item, name, old, data in read_locked(lock_items(project, signals))
            if (merged := overlay(old, signals[item])) != old
        ]
        write_placements(rows)
        announce(project, Change.SIGNALS, [row["id"] for row in rows])

    if signals:
        retried(merge)


def announce(project: Project, change: Change, items: Sequence[int]) -> None:
    if items:
        for listener in extensions.items_changed:
            listener(project, change, items)


def payloads(items: Iterable[int]) -> dict[int, tuple[int, Payload]]:
    """The current content's id and payload, by item."""
    rows = Item.objects.filter(pk__in=list(items)).values_list("pk", "content_id", "content__data")
    return {item: (content, data) for item, content, data in rows}


def item_named(external_id: str) -> Item:
    item = Item.objects.filter(external_id=external_id).first()
    if item is None:
        raise NotFound(f"The project has no item with the id {external_id[:100]!r}.")
    return item


@transaction.atomic
def delete_items(project: Project, items: Iterable[int]) -> int:
    """Delete items with all that derives from them: payloads, labels, gold and verdicts."""
    locked = lock_items(project, items)
    for listener in extensions.items_deleted:
        listener(project, locked)
    Item.objects.filter(pk__in=locked).delete()
    return len(locked)
