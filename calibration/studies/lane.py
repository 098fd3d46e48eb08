"""How a study joins the queue: its sample is served first, and blind."""

from collections.abc import Sequence
from functools import lru_cache
from uuid import UUID, uuid4

from annotation.extensions import Change, Turn, Withheld
from annotation.models import Item
from annotation.review.progress import MOST_COUNTED
from calibration.studies.models import BLIND, Phase, SampledItem, Study
from calibration.studies.sampling import items_of
from tenancy.access import Access
from tenancy.models import Project
from tenancy.sections import CACHE_SIZE
from tenancy.sql import fetch


def open_studies(project: Project) -> Sequence[Study]:
    """The studies that have started and not ended. A project without one pays no query to learn that.

    Only their ids and what is fixed at the start can be relied on.
    """
    return _open_studies(project.pk, project.config_revision)


@lru_cache(CACHE_SIZE)
def _open_studies(project: int, revision: UUID) -> Sequence[Study]:
    studies = Study.objects.filter(project=project).exclude(phase__in=[Phase.SETUP, Phase.COMPLETED])
    return tuple(studies.only("frozen_settings", "frozen_schemes", "last_item", "cutoff").order_by("pk"))


def announce_open_studies(project: Project) -> None:
    """Make every process look again, by giving the project's settings a new revision."""
    Project.objects.filter(pk=project.pk).update(config_revision=uuid4())
    project.refresh_from_db(fields=["config", "config_revision"])


_SERVABLE = f"""
    SELECT s.item_id FROM calibration_sampleditem s JOIN annotation_item i ON i.id = s.item_id
    WHERE s.study_id = %(study)s AND s.waiting AND %(member)s::bigint <> ALL(s.raters)
      AND %(member)s::bigint <> ALL(i.seen_by) AND cardinality(s.raters) + i.held < %(raters)s
      AND NOT EXISTS (SELECT FROM annotation_exposure WHERE item_id = s.item_id AND member_id = %(member)s)
      AND EXISTS (
        SELECT FROM calibration_study WHERE id = %(study)s AND phase = '{Phase.HUMAN_CALIBRATION}'
          AND %(member)s::bigint <> ALL(observers)
      )
    ORDER BY s.position LIMIT %(most)s
"""


def servable(study: Study, member: int, *, most: int = 1) -> list[int]:
    """The next sampled items that need a rater and to which this member is blind."""
    params = {"study": study.pk, "member": member, "raters": study.settings.human.num_raters, "most": most}
    return [item for (item,) in fetch(_SERVABLE, params)]


def pick(turn: Turn) -> int | None:
    return next(
        (item for study in open_studies(turn.project) for item in servable(study, turn.member.pk)), None
    )


def left(access: Access) -> int:
    studies = open_studies(access.project)
    return len(
        {item for study in studies for item in servable(study, access.member.pk, most=MOST_COUNTED + 1)}
    )


def needs(project: Project, item: Item) -> bool:
    """Whether a label that comes after its lease ran out would still take nobody's place."""
    return any(
        len(raters) + item.held < study.settings.human.num_raters
        for study in open_studies(project)
        for raters in SampledItem.objects.filter(study=study, item=item).values_list("raters", flat=True)
    )


def blind_reason(project: Project, item: Item) -> Withheld:
    for study in open_studies(project):
        if fetch(
            "SELECT 1 FROM calibration_sampleditem WHERE study_id = %s AND item_id = %s", [study.pk, item.pk]
        ):
            return Withheld.VERDICTS_AND_BADGES
        # Until the sample is drawn, any of the study's items may end up in it.
        undrawn = Study.objects.filter(BLIND, pk=study.pk, phase=Phase.GENERATING)
        if item.pk <= study.last_item and undrawn.exists() and items_of(study).filter(pk=item.pk).exists():
            return Withheld.VERDICTS_AND_BADGES
    return Withheld.NOTHING


def follow_items(project: Project, change: Change, items: Sequence[int]) -> None:
    from calibration.studies.labels import count_raters
    from calibration.studies.phases import report_if_labelled

    for study in open_studies(project) if change in (Change.CONTENT, Change.LABELS) else ():
        if count_raters(project, study, items):
            report_if_labelled(project, study.pk)
