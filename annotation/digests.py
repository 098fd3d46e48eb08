"""Searching a large project without reading all of it.

Items are grouped in blocks of ids, and a block's digest holds every distinct word of its items' ids, titles,
facets and signals. A search reads only the blocks whose digest has its words, and those with no digest. An
index on the items themselves would be rewritten by every lease and label.
"""

from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.items import wait_for_placers
from annotation.models import Item, SearchDigest
from jobs.models import Job
from jobs.runner import Outcome, finish, start_job, wait
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sql import fetch

KIND = "digest"
# The trigger that deletes a changed item's digest has this number too.
BLOCK = 4096
# A project with fewer items than this is read whole.
LARGE = 50_000
BLOCKS_PER_STEP = 8
PAUSE_SECONDS = 0.2
MOST_RANGES = 100

_BLOCKS = f"""
    SELECT generate_series(min(id) / {BLOCK}, max(id) / {BLOCK}) AS block
    FROM annotation_item WHERE project_id = %(project)s
"""
_DIGEST = "SELECT FROM annotation_searchdigest d WHERE project_id = %(project)s AND d.block = blocks.block"


def narrowed(project: Project, items: QuerySet[Item], text: str) -> QuerySet[Item]:
    """`items`, less some that cannot hold `text` in any letter case. The caller tests the rest."""
    if not SearchDigest.objects.exists():
        return items
    blocks = fetch(
        f"""
        SELECT block FROM ({_BLOCKS}) blocks WHERE NOT EXISTS (
            {_DIGEST} AND EXISTS (SELECT FROM unnest(%(words)s::text[]) w WHERE strpos(d.words, upper(w)) = 0)
        ) ORDER BY 1
        """,
        {"project": project.pk, "words": text.split()[:10]},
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


def _missing(project: Project) -> list[int]:
    """Blocks with no digest, among those whose ids have all been given out."""
    rows = fetch(
        f"""
        SELECT block FROM ({_BLOCKS}) blocks
        WHERE block < (SELECT last_value / {BLOCK} FROM annotation_item_id_seq) AND NOT EXISTS ({_DIGEST})
        ORDER BY 1
        """,
        {"project": project.pk},
    )
    return [block for (block,) in rows]


def digest_large_projects() -> None:
    for project in Project.objects.select_related("organisation"):
        with project_scope(project):
            if len(_missing(project)) >= BLOCKS_PER_STEP and Item.objects.values("pk")[LARGE:].exists():
                start_job(project, KIND, key="search")


def step(job: Job) -> Outcome:
    after = job.state.get("after", -1)
    blocks = [block for block in _missing(job.project) if block > after][:BLOCKS_PER_STEP]
    for block in blocks:
        _digest(job.project, block)
        job.state["after"] = block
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
            FROM annotation_item WHERE project_id = %(project)s
              AND id >= %(block)s::bigint * {BLOCK} AND id < (%(block)s::bigint + 1) * {BLOCK}
        ) words (word)
        ON CONFLICT DO NOTHING
        """,
        {"project": project.pk, "block": block},
    )
