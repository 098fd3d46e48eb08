"""What must be kept from an annotator, and the record of who has seen what."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import QuerySet

from annotation import extensions
from annotation.extensions import Withheld
from annotation.judgements import Judgements, scored_by_evaluator
from annotation.models import Exposure, Item, Label
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.models import Project
from tenancy.sql import fetch


def withheld(project: Project, item: Item) -> Withheld:
    audit = Withheld.VERDICTS if item.audit_member else Withheld.NOTHING
    return max([audit, *(reason(project, item) for reason in extensions.blind_reasons)])


def expose(access: Access, items: Iterable[int] | QuerySet[Item], kind: Exposure.Kind) -> None:
    """Record that a person is being shown these items' verdicts, or other people's answers to them.

    Their later labels on the items are assisted, and the audit and studies do not serve the items to them.
    """
    if isinstance(items, QuerySet) and items.model is Item:
        chosen, params = items.order_by().values("pk").query.sql_with_params()
    elif ids := list(items):
        chosen, params = "SELECT unnest(%s::bigint[])", (ids,)
    else:
        return
    fetch(
        f"""
        INSERT INTO annotation_exposure (project_id, item_id, member_id, kind, created_at)
        SELECT project_id, id, %s, %s, now() FROM annotation_item WHERE project_id = %s AND id IN ({chosen})
        ORDER BY id ON CONFLICT DO NOTHING
        """,
        [access.member.pk, kind.value, access.project.pk, *params],
    )


def expose_fields(access: Access, item: Item, fields: Mapping[str, Any]) -> None:
    """Record the sight of an item's signals and of these fields, where they hold verdicts or labels."""
    kinds = Judgements(TaskSettings.of(access.project))(fields)
    for kind in kinds | ({Exposure.Kind.VERDICT} if scored_by_evaluator(item) else set()):
        expose(access, [item.pk], kind)


def expose_answers(access: Access, items: Iterable[Item]) -> None:
    """Record the sight of these items' labels or gold, where any could be someone else's."""
    others, resent = [], []
    for item in items:
        if item.shown_since and item.labelled and item.wanted:
            resent.append(item.pk)  # `seen_by` leaves out those who labelled an earlier text.
        elif item.wanted == 0 or (item.labelled and item.seen_by != [access.member.pk]):
            others.append(item.pk)
    if resent:
        labels = Label.objects.filter(item__in=resent).exclude(annotator=access.member)
        others += labels.values_list("item_id", flat=True)
    expose(access, others, Exposure.Kind.ANSWERS)
