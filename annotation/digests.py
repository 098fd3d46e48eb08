"""Searching a large project without reading all of it.

Items are grouped in blocks of ids, and a block's digest holds every distinct word of its items' ids, titles,
facets and signals. A second digest holds those of their payloads. A search reads only the blocks whose digest
has its words, and those with no digest. An index on the items themselves would be rewritten by every lease
and label, and one on the payloads would slow every arrival.
"""

import time
from collections.abc import Callable
from functools import reduce
from operator import or_

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from annotation.items import wait_for_placers
from annotation.models import Item, PayloadDigest, SearchDigest
from jobs.models import Job
from jobs.runner import Outcome, finish, start_job, wait
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sql import fetch

KIND = "digest"
# The triggers that delete a changed item's digests have this number too.
BLOCK = 4096
# A project with fewer items than this is read whole.
LARGE = 50_000
BLOCKS_PER_STEP = 8
PAUSE_SECONDS = 0.2
MOST_RANGES = 100
MOST_PAYLOAD_BYTES = 128 * 2**20
STEP_SECONDS = 1

Digest = type[SearchDigest] | type[PayloadDigest]

_BLOCKS = f"""
    SELECT generate_series(min(id) / {BLOCK}, max(id) / {BLOCK}) AS block
    FROM annotation_item WHERE project_id = %(project)s
"""
_IN_BLOCK = f"""
    i.project_id = %(project)s
    AND i.id >= %(block)s::bigint * {BLOCK} AND i.id < (%(block)s::bigint + 1) * {BLOCK}
"""
# A resend raises the sum, and a deletion lowers the count.
_CONTENTS = f"SELECT count(*), sum(content_id) FROM annotation_item i WHERE {_IN_BLOCK}"


def _of_block(digest: Digest) -> str:
    return f"SELECT FROM {digest._meta.db_table} d WHERE project_id = %(project)s AND d.block = blocks.block"


def narrowed(
    project: Project, items: QuerySet[Item], text: str, digest: Digest = SearchDigest
) -> QuerySet[Item]:
    """`items`, less some that cannot hold `text` in any letter case. The caller tests the rest."""
    if not digest.objects.exists():
        return items
    words = text.replace('"', " ").split()[:10]
    blocks = fetch(
        f"""
        SELECT block FROM ({_BLOCKS}) blocks WHERE NOT EXISTS (
            {_of_block(digest)}
            AND NOT d.words LIKE ALL(ARRAY(SELECT upper(unnest(%(patterns)s::text[]))))
        ) ORDER BY 1
        """,
        {
            "project": project.pk,
            "patterns": [f"%{connection.ops.prep_for_like_query(word)}%" for word in words],
        },
    )
    ranges: list[list[int]] = []
    for (block,) in blocks:
        if not ranges or ranges[-1][1] != block:
            ranges.append([block, block])
        ranges[-1][1] += 1
    if len(ranges) > MOST_RANGES:
        return items
    return items.filter(
        reduce(or_, (Q(pk__gte=a * BLOCK, pk__lt=b * BLOCK) for a, b in ranges), Q(pk__in=[]))
    )


def _missing(project: Project, digest: Digest) -> list[int]:
    """Blocks with no digest, among those whose ids have all been given out."""
    rows = fetch(
        f"""
        SELECT block FROM ({_BLOCKS}) blocks
        WHERE block < (SELECT last_value / {BLOCK} FROM annotation_item_id_seq)
          AND NOT EXISTS ({_of_block(digest)})
        ORDER BY 1
        """,
        {"project": project.pk},
    )
    return [block for (block,) in rows]


def digest_large_projects() -> None:
    for project in Project.objects.select_related("organisation"):
        with project_scope(project):
            for key, (digest, _) in _WORK.items():
                if (
                    len(_missing(project, digest)) >= BLOCKS_PER_STEP
                    and Item.objects.values("pk")[LARGE:].exists()
                ):
                    start_job(project, KIND, key=key)


def step(job: Job) -> Outcome:
    digest, make = _WORK[job.key]
    after, until = job.state.get("after", -1), time.monotonic() + STEP_SECONDS
    blocks = [block for block in _missing(job.project, digest) if block > after][:BLOCKS_PER_STEP]
    for block in blocks:
        make(job.project, block)
        job.state["after"] = block
        if time.monotonic() > until:
            break
    return wait(PAUSE_SECONDS) if blocks else finish()


@transaction.atomic
def _digest(project: Project, block: int) -> None:
    # Nobody adds or changes an item until this commits, so the digest misses nothing.
    wait_for_placers(project)
    fetch(
        f"""
        INSERT INTO annotation_searchdigest (project_id, block, words)
        SELECT %(project)s, %(block)s, coalesce(upper(string_agg(word, ' ')), '') FROM (
            SELECT DISTINCT string_to_table(
                concat_ws(' ', external_id, title, facets, signals) COLLATE "default", ' '
            )
            FROM annotation_item i WHERE {_IN_BLOCK}
        ) words (word)
        ON CONFLICT DO NOTHING
        """,
        {"project": project.pk, "block": block},
    )


def _digest_payloads(project: Project, block: int) -> None:
    """Reading them is too slow to hold up arrivals for, so the digest is kept if none changed meanwhile."""
    params = {"project": project.pk, "block": block}
    before = fetch(_CONTENTS, params)
    [(words,)] = fetch(
        f"""
        WITH payloads AS (
            SELECT (SELECT data FROM annotation_content WHERE id = i.content_id)::text AS data
            FROM annotation_item i WHERE {_IN_BLOCK}
        )
        SELECT (
            SELECT coalesce(upper(string_agg(word, ' ')), '')
            FROM (SELECT DISTINCT string_to_table(replace(data, '"', ' '), ' ') FROM payloads) words (word)
        ) WHERE (SELECT coalesce(sum(octet_length(data)), 0) FROM payloads) <= {MOST_PAYLOAD_BYTES}
        """,
        params,
    ) or [(None,)]
    with transaction.atomic():
        wait_for_placers(project)
        if fetch(_CONTENTS, params) == before:
            PayloadDigest.objects.get_or_create(project=project, block=block, defaults={"words": words})


# By the key of their job.
_WORK: dict[str, tuple[Digest, Callable[[Project, int], None]]] = {
    "search": (SearchDigest, _digest),
    "payloads": (PayloadDigest, _digest_payloads),
}
