"""Which items the models answer, and which of those people label.

Both choices rank items by a hash of the seed and the item's own id. They do not depend on the order of
arrival, and a larger choice with the same seed holds a smaller one.
"""

from collections.abc import Sequence

from django.db.models import BigIntegerField, F, Func, Max, QuerySet, Value

from annotation.models import Item
from calibration.studies.models import Study
from calibration.studies.settings import MAX_SAMPLE_SIZE, StudySettings
from tenancy.blocks import did_you_mean
from tenancy.errors import Refused
from tenancy.sql import as_json, fetch

MAX_STRATA = 50


def _draw(settings: StudySettings) -> Func:
    seed = Value(settings.sampling.seed)
    return Func(F("external_id"), seed, function="hashtextextended", output_field=BigIntegerField())


def choose_items(study: Study) -> None:
    """Set the study's items from those that exist now, so that later ones cannot add to its cost."""
    settings = study.settings
    study.last_item = Item.objects.aggregate(last=Max("pk"))["last"] or 0
    items = Item.objects.filter(pk__lte=study.last_item)
    available = items.count()
    if not available:
        raise Refused("The project has no items yet. Import some first.")
    study.n_items = min(available, settings.max_items or max(1, round(available * (settings.fraction or 1))))
    draws = items.annotate(draw=_draw(settings)).order_by("draw").values_list("draw", flat=True)
    study.cutoff = draws[study.n_items - 1] if study.n_items < available else None
    if settings.sampling.strategy == "all" and study.n_items > MAX_SAMPLE_SIZE:
        raise Refused(
            f"People can be asked to label at most {MAX_SAMPLE_SIZE:,} items, and sampling.strategy all "
            f"would ask for {study.n_items:,}. Use random, or set max_items."
        )
    if settings.sampling.strategy == "stratified" and settings.sampling.stratify_by:
        _check_field(study, settings.sampling.stratify_by)


def _check_field(study: Study, field: str) -> None:
    if not items_of(study).filter(facets__has_key=field).exists():
        known = list(Item.objects.values_list("facets", flat=True).first() or {})
        raise Refused(
            f"sampling.stratify_by is {field!r}, but no item has a short value under that name."
            f"{did_you_mean(field, known)}"
        )


def items_of(study: Study) -> QuerySet[Item]:
    items = Item.objects.filter(pk__lte=study.last_item)
    if study.cutoff is None:
        return items
    return items.alias(draw=_draw(study.settings)).filter(draw__lte=study.cutoff)


def sample_size(study: Study) -> int:
    sampling = study.settings.sampling
    return study.n_items if sampling.strategy == "all" else min(study.n_items, sampling.sample_size)


def allocate(sizes: Sequence[int], total: int) -> list[int]:
    """Split `total` in proportion to the strata's sizes, with at least one for each."""
    shares = [total * size / sum(sizes) for size in sizes]
    quotas = [max(1, int(share)) for share in shares]
    while (missing := total - sum(quotas)) != 0:
        step = 1 if missing > 0 else -1
        movable = [each for each, quota in enumerate(quotas) if 1 <= quota + step <= sizes[each]]
        quotas[max(movable, key=lambda each: step * (shares[each] - quotas[each]))] += step
    return quotas


def _stratum_of(study: Study) -> str:
    sampling = study.settings.sampling
    if sampling.strategy != "stratified":
        return "''"
    if sampling.stratify_by:
        return "coalesce(i.facets ->> %(field)s, '')"
    # No two answers have the same spans, so all that can be told apart is some from none.
    answer = "(jsonb_array_length(a.value) > 0)" if study.schemes[0].marks_text else "a.value"
    return f"coalesce({answer}::text, '')"


def draw_sample(study: Study) -> None:
    """Draw the people's sample from the items that the models have answered."""
    sampling = study.settings.sampling
    params = {
        "study": study.pk,
        "project": study.project_id,
        "field": sampling.stratify_by,
        "seed": sampling.seed,
    }
    answered = f"""
        SELECT a.item_id, a.content_id, i.external_id, {_stratum_of(study)}::text AS name
        FROM calibration_studyanswer a JOIN annotation_item i ON i.id = a.item_id
        WHERE a.study_id = %(study)s AND a.scheme = 0 AND a.judge = 0
    """
    most = max(1, min(MAX_STRATA, sample_size(study) // 2))
    largest = fetch(
        f"""SELECT name, count(*), (sum(count(*)) OVER ())::bigint FROM ({answered}) answered
            GROUP BY name ORDER BY 2 DESC, name LIMIT {most}""",
        params,
    )
    if not largest:
        raise Refused("All of the study's items have been deleted.")
    sizes, n_items = [size for _, size, _ in largest], largest[0][2]
    # The last stratum takes in all that are too small to have one of their own.
    sizes[-1] += n_items - sum(sizes)
    study.change(n_items=n_items, strata=sizes)
    fetch(
        f"""
        INSERT INTO calibration_sampleditem
            (project_id, study_id, item_id, content_id, stratum, position, raters, waiting, gold)
        SELECT %(project)s, %(study)s, item_id, content_id, stratum,
            hashtextextended(external_id || ' order', %(seed)s), '{{}}', true, '{{}}'
        FROM (
            SELECT *, row_number() OVER (
                PARTITION BY stratum ORDER BY hashtextextended(external_id || ' sample', %(seed)s)
            ) AS place
            FROM ({answered}) answered,
                LATERAL (SELECT coalesce((%(names)s::jsonb ->> name)::int, %(last)s) AS stratum) numbered
        ) ranked
        WHERE place <= (%(quotas)s::int[])[stratum + 1]
        """,
        params
        | {
            "names": as_json({name: number for number, (name, _, _) in enumerate(largest)}),
            "last": len(sizes) - 1,
            "quotas": allocate(sizes, sample_size(study)),
        },
    )
