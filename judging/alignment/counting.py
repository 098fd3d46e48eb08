"""Counting verdicts against gold, in a time that does not grow with the project."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta

import msgspec
from django.utils import timezone

from annotation.models import on_display_sql
from annotation.settings import TaskSettings
from jobs.models import Job
from jobs.runner import Outcome, finish, start_job
from judging.alignment.models import StoredTally
from judging.alignment.tally import Cell, Tally, items_in
from judging.models import PromptVersion
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sql import fetch

RECOUNT = "recount-alignment"
# What one request counts at most. Versions past it are read from their last count.
MOST_PAIRS_COUNTED = 30_000
# Smaller versions are always counted afresh.
FEWEST_PAIRS_STORED = 1000
# Counting a prediction alone takes about this share of the time that a pair takes.
PREDICTION_COST = 0.05
RECOUNT_AFTER = timedelta(seconds=15)

_WITH_GOLD = """
    judging_prediction p
    JOIN annotation_gold g ON g.item_id = p.item_id AND g.project_id = %(project)s AND g.scheme = %(scheme)s
        AND g.value IS NOT NULL
    JOIN annotation_item i ON i.id = p.item_id
    JOIN judging_promptversion v ON v.id = p.version_id AND v.project_id = %(project)s
        AND p.item_id <> ALL(v.learned_from)
"""
_SHOWN = on_display_sql("p")
# The predictions `p` of the version `v` that may score it, with their gold `g` and their item `i`.
PAIRS = f"{_WITH_GOLD} AND {_SHOWN}"
_CELLS = f"""
    SELECT p.version_id, {_SHOWN}, json_build_array(
        g.value, g.blind_value, p.value, i.audit_member, count(*), avg(p.confidence),
        count(*) FILTER (WHERE p.length > 0), sum(p.length), sum(p.length::float8 * p.length)
    )::text
    FROM {_WITH_GOLD} WHERE p.version_id = ANY(%(versions)s::bigint[])
    GROUP BY 1, 2, g.value, g.blind_value, p.value, i.audit_member, ceil(p.confidence * 100 - 1e-7)
"""
_PREDICTIONS = """
    SELECT version_id, count(*) FROM judging_prediction WHERE version_id = ANY(%s::bigint[]) GROUP BY 1
"""
_GROWN = """
    WITH newest AS (SELECT version_id AS id FROM judging_prediction p ORDER BY p.id DESC LIMIT 5000)
    SELECT id FROM (SELECT DISTINCT id FROM newest) v
    WHERE NOT EXISTS (SELECT FROM judging_storedtally WHERE version_id = v.id AND predictions > %(many)s)
      AND EXISTS (SELECT FROM judging_prediction WHERE version_id = v.id OFFSET %(many)s)
"""


def tallies(
    project: Project, versions: Sequence[PromptVersion], *, hurried: bool = False
) -> dict[int, Tally]:
    """By version id. Put first the versions that most need to be up to date.

    A `hurried` caller takes the last count of every version that has one.
    """
    settings = TaskSettings.of(project)
    stored = StoredTally.objects.in_bulk([version.pk for version in versions])
    earlier: dict[int, Tally] = {}
    allowance = float(FEWEST_PAIRS_STORED if hurried else MOST_PAIRS_COUNTED)
    for version in versions:
        if row := stored.get(version.pk):
            cells = [Cell(*cell) for cell in row.cells]
            tally = Tally(
                settings.scheme(version.scheme), cells, row.predictions, row.on_earlier_text, row.counted_at
            )
            if _size(tally) > allowance:
                earlier[version.pk] = tally
            else:
                allowance -= _size(tally)
    now = timezone.now()
    if overdue := sorted(pk for pk in earlier if now - stored[pk].counted_at > RECOUNT_AFTER):
        start_job(project, RECOUNT, {"versions": overdue}, key=RECOUNT)
    return earlier | _count(project, [version for version in versions if version.pk not in earlier])


def count_growing_versions() -> None:
    """Have a version counted as it grows large, so that no request is the first to count it."""
    for version in PromptVersion.objects.filter(
        pk__in=[pk for (pk,) in fetch(_GROWN, {"many": MOST_PAIRS_COUNTED})]
    ):
        with project_scope(version.project):
            start_job(version.project, RECOUNT, {"versions": [version.pk]}, key=RECOUNT)


def recount_step(job: Job) -> Outcome:
    schemes = [scheme.name for scheme in TaskSettings.of(job.project).annotation_schemes]
    for version in PromptVersion.objects.filter(pk__in=job.params["versions"], scheme__in=schemes):
        _count(job.project, [version], always_store=True)
    return finish()


def _count(
    project: Project, versions: Sequence[PromptVersion], *, always_store: bool = False
) -> dict[int, Tally]:
    if not versions:
        return {}
    started = timezone.now()
    cells: defaultdict[int, list[Cell]] = defaultdict(list)
    on_earlier_text: Counter[int] = Counter()
    for scheme in {version.scheme for version in versions}:
        ids = [version.pk for version in versions if version.scheme == scheme]
        for pk, shown, row in fetch(_CELLS, {"project": project.pk, "scheme": scheme, "versions": ids}):
            cell = Cell(*msgspec.json.decode(row))
            if shown:
                cells[pk].append(cell)
            else:
                on_earlier_text[pk] += cell.items
    predictions = dict(fetch(_PREDICTIONS, [[version.pk for version in versions]]))
    settings = TaskSettings.of(project)
    counted = {
        version.pk: Tally(
            settings.scheme(version.scheme),
            cells[version.pk],
            predictions.get(version.pk, 0),
            on_earlier_text[version.pk],
        )
        for version in versions
    }
    StoredTally.objects.bulk_create(
        [
            StoredTally(
                project=project,
                version_id=pk,
                cells=tally.cells,
                predictions=tally.predictions,
                on_earlier_text=tally.on_earlier_text,
                counted_at=started,
            )
            for pk, tally in sorted(counted.items())
            if always_store or _size(tally) >= FEWEST_PAIRS_STORED
        ],
        update_conflicts=True,
        unique_fields=["version"],
        update_fields=["cells", "predictions", "on_earlier_text", "counted_at"],
    )
    return counted


def _size(tally: Tally) -> float:
    return items_in(tally.cells) + PREDICTION_COST * tally.predictions
