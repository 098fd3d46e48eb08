"""Writing new items and their payloads, which is where loading spends its time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from django.utils import timezone

from annotation.placement import PLACEMENT_COLUMNS, Placer, draw, facets_of
from tenancy.models import Project
from tenancy.sql import as_json, copy_rows, fetch

Payload = dict[str, Any]
# Each new item's payload and signals, by the sender's id, in the order of arrival.
Arrivals = Mapping[str, tuple[Payload, Mapping[str, Any]]]

_encode = msgspec.json.encode
_PLACEMENT = dict(column.split() for column in PLACEMENT_COLUMNS.split(", "))
# In binary, text is its bytes, and jsonb is this and its text. So what was just encoded is not decoded again.
_JSONB = b"\x01"

# The project's latest settings. Re-scoring waits for the transaction that has read this to end.
REVISION = """
    SELECT config_revision, pg_advisory_xact_lock_shared(hashtextextended('placing', id))
    FROM tenancy_project WHERE id = %(project)s
"""
# Keys follow the order of arrival, but rows go in by name, which keeps overlapping batches from deadlocking.
_INSERT = f"""
    WITH added AS (
        INSERT INTO annotation_item (
            id, project_id, external_id, content_id, facets, signals, arrived_at,
            audit_draw, audit_share, audit_member, {", ".join(_PLACEMENT)}
        )
        SELECT id, %(project)s::bigint, name, nextval('annotation_content_id_seq'), facets, signals, %(now)s,
            u, %(share)s::float8, u < %(share)s::float8, {", ".join(_PLACEMENT)}
        FROM (
            SELECT nextval('annotation_item_id_seq') AS id, *
            FROM jsonb_to_recordset(%(rows)s::jsonb)
                AS sent(name text, facets jsonb, signals jsonb, u float8, {PLACEMENT_COLUMNS})
        ) numbered
        WHERE (SELECT config_revision FROM ({REVISION}) now) IS NOT DISTINCT FROM %(revision)s::uuid
        ORDER BY name COLLATE "C"
        ON CONFLICT (project_id, external_id) DO NOTHING
        RETURNING external_id, id, content_id
    ), contents AS (
        INSERT INTO annotation_content (id, project_id, item_id, data, created_at)
        SELECT content_id, %(project)s::bigint, id, data, %(now)s
        FROM added JOIN ROWS FROM (
            jsonb_to_recordset(%(rows)s::jsonb) AS (name text), string_to_table(%(payloads)s, E'\\n')
        ) sent(name, data) ON name = external_id
    )
    SELECT external_id, id FROM added ORDER BY id
"""


def insert_absent(project: Project, placer: Placer, arrivals: Arrivals) -> dict[str, int]:
    """Insert those that are not there, in one round trip, unless the project's settings have changed."""
    rows = [
        msgspec.structs.asdict(placer.place(name, data, signals))
        | {
            "name": name,
            "facets": facets_of(data, placer.not_facets),
            "signals": signals,
            "u": draw(placer.salt, name),
        }
        for name, (data, signals) in arrivals.items()
    ]
    params = {
        "project": project.pk,
        "revision": project.config_revision,
        "now": timezone.now(),
        "share": placer.settings.audit.share,
        "rows": as_json(rows),
        "payloads": b"\n".join([_encode(data) for data, _ in arrivals.values()]).decode(),
    }
    return dict(fetch(_INSERT, params, prepared=True))


def copy_new(project: Project, placer: Placer, arrivals: Arrivals) -> dict[str, int]:
    """The faster way for many. It raises IntegrityError if another sender has got in with one of them."""
    numbers = fetch(
        "SELECT nextval('annotation_item_id_seq'), nextval('annotation_content_id_seq') "
        "FROM generate_series(1, %s::int)",
        [len(arrivals)],
        prepared=True,
    )
    keys = dict(zip(arrivals, numbers, strict=True))
    now, share = timezone.now(), placer.settings.audit.share

    facets: dict[str, bytes] = {}

    # PostgreSQL stores the first rows while the later ones are made, so the work is spread over both copies.
    def contents() -> Iterator[tuple[int, int, Payload]]:
        for name, (item, content) in keys.items():
            data = arrivals[name][0]
            facets[name] = _JSONB + _encode(facets_of(data, placer.not_facets))
            yield content, item, data

    def items() -> Iterator[tuple[Any, ...]]:
        for name in sorted(arrivals):
            data, signals = arrivals[name]
            u = draw(placer.salt, name)
            yield (
                *keys[name],
                *(project.pk, name, facets[name], _JSONB + _encode(signals), now, u, share, u < share),
                *msgspec.structs.astuple(placer.place(name, data, signals)),
            )

    write_contents(project, contents())
    copy_rows("annotation_item", _ITEM_COLUMNS, items())
    return {name: item for name, (item, _) in keys.items()}


_ITEM_COLUMNS = {
    "id": "int8",
    "content_id": "int8",
    "project_id": "int8",
    "external_id": "text",
    "facets": "bytea",
    "signals": "bytea",
    "arrived_at": "timestamptz",
    "audit_draw": "float8",
    "audit_share": "float8",
    "audit_member": "bool",
    **_PLACEMENT,
}
_CONTENT_COLUMNS = {
    "id": "int8",
    "project_id": "int8",
    "item_id": "int8",
    "data": "bytea",
    "created_at": "timestamptz",
}


def write_contents(project: Project, contents: Iterable[tuple[int, int, Payload]]) -> None:
    """Each is a content's key, its item's key and its payload."""
    now = timezone.now()
    rows = ((content, project.pk, item, _encode(data), now) for content, item, data in contents)
    copy_rows("annotation_content", _CONTENT_COLUMNS, rows)
