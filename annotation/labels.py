"""Every way in which a label is made. Each appends a revision and brings gold up to date."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from annotation.display import build_view
from annotation.extensions import Change
from annotation.gold import refresh_gold
from annotation.items import announce, lock_items
from annotation.models import Content, Item, Label, Lane, on_display
from annotation.schemes import clean_answers
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.activity import log_activity
from tenancy.errors import Conflict, NotFound, Refused
from tenancy.models import Project
from tenancy.sql import as_json, columns, fetch_models, retried
from tenancy.text import clean_text

MAX_NOTE_LENGTH = 20_000
MAX_SECONDS = 24 * 3600


@dataclass(slots=True)
class NewLabel:
    """`answers` have been through `clean_answers`."""

    item_id: int
    member_id: int
    answers: dict[str, Any]
    note: str = ""
    saw_verdict: bool = False
    created_at: datetime | None = None
    lane: str = Lane.IMPORT
    # None for the item's current content.
    content_id: int | None = None
    seconds: float | None = None
    saw_badge: bool = False
    saw_answers: bool = False


_APPEND = f"""
    WITH new AS (
        SELECT * FROM jsonb_to_recordset(%(labels)s::jsonb) AS n(
            item_id bigint, member_id bigint, answers jsonb, note text, saw_verdict boolean,
            created_at timestamptz, lane text, content_id bigint, seconds float8, saw_badge boolean,
            saw_answers boolean
        )
    ), superseded AS (
        UPDATE annotation_label l SET is_current = false FROM new n
        WHERE l.item_id = ANY(%(items)s::bigint[]) AND l.item_id = n.item_id AND l.is_current
          AND (l.lane = '{Lane.ADJUDICATION}') = (n.lane = '{Lane.ADJUDICATION}')
          AND (l.annotator_id = n.member_id OR n.lane = '{Lane.ADJUDICATION}')
    )
    INSERT INTO annotation_label AS l (
        project_id, item_id, content_id, annotator_id, answers, note, lane, seconds,
        saw_badge, saw_verdict, saw_answers, is_current, created_at
    )
    SELECT %(project)s, item_id,
        coalesce(content_id, (SELECT content_id FROM annotation_item WHERE id = n.item_id)),
        member_id, answers, note, lane, seconds, saw_badge,
        saw_verdict OR 'verdict' = ANY(seen.kinds), saw_answers OR 'answers' = ANY(seen.kinds),
        true, coalesce(created_at, now())
    FROM new n, LATERAL (
        SELECT ARRAY(
            SELECT kind::text FROM annotation_exposure e
            WHERE e.item_id = n.item_id AND e.member_id = n.member_id
              AND (n.created_at IS NULL OR e.created_at <= n.created_at)
        ) AS kinds
    ) seen
"""
_APPEND_AND_RETURN = f"{_APPEND} RETURNING {columns(Label, 'l')}"


def append_labels(project: Project, labels: Sequence[NewLabel], *, returned: bool = True) -> list[Label]:
    """Store at most one revision per item and person. The caller has locked the items."""
    project.check_open()
    items = sorted({label.item_id for label in labels})
    stored = fetch_models(
        _APPEND_AND_RETURN if returned else _APPEND,
        {"project": project.pk, "items": items, "labels": as_json(labels)},
        Label,
        prepared=len(items) == 1,
    )
    refresh_gold(project, TaskSettings.of(project).annotation_schemes, items)
    announce(project, Change.LABELS, items)
    return [label for (label,) in stored]


def checked_answers(
    project: Project, content_id: int, answers: Mapping[str, Any], *, complete: bool = True
) -> dict[str, Any]:
    settings = TaskSettings.of(project)
    schemes = settings.annotation_schemes
    view = None
    if any(scheme.marks_text for scheme in schemes):
        view = build_view(settings, Content.objects.get(pk=content_id).data)
    return clean_answers(schemes, answers, view, complete=complete)


def checked_note(note: str) -> str:
    if len(note) > MAX_NOTE_LENGTH:
        raise Refused(f"A note has at most {MAX_NOTE_LENGTH:,} characters; this one has {len(note):,}.")
    return clean_text(note).strip()


def checked_seconds(seconds: float | None) -> float | None:
    """A browser's clock can be wrong, and that is no reason to refuse a label."""
    return seconds if seconds is not None and 0 <= seconds <= MAX_SECONDS else None


def own_labels(access: Access) -> QuerySet[Label]:
    return Label.objects.filter(annotator=access.member, is_current=True).exclude(lane=Lane.ADJUDICATION)


@transaction.atomic
def revise(
    access: Access, item: Item, answers: Mapping[str, Any], note: str = "", seconds: float | None = None
) -> Label:
    """Change one's own label. It stays on the content that it was made on. No change stores nothing."""
    project = access.project
    lock_items(project, [item.pk])
    previous = own_labels(access).filter(item=item).first()
    if previous is None:
        raise NotFound("You have no label on this item to revise.")
    retired = {scheme.name for scheme in TaskSettings.of(project).retired_schemes}
    kept = {name: value for name, value in previous.answers.items() if name in retired}
    cleaned, note = kept | checked_answers(project, previous.content_id, answers), checked_note(note)
    if (cleaned, note) == (previous.answers, previous.note):
        return previous
    revision = NewLabel(
        item.pk,
        access.member.pk,
        cleaned,
        note,
        lane=Lane.PRIORITY if previous.lane == Lane.IMPORT else previous.lane,
        content_id=previous.content_id,
        seconds=checked_seconds(seconds),
        saw_badge=previous.saw_badge,
        saw_verdict=previous.saw_verdict,
    )
    return append_labels(project, [revision])[0]


@transaction.atomic
def adjudicate(
    access: Access, item: Item, answers: Mapping[str, Any], note: str = "", *, read: int | None = None
) -> Label:
    """Decide the gold of the schemes in `answers`. An item with every scheme decided leaves the queue.

    `read` is the content that the adjudicator had in view, where that is known.
    """
    project = access.project
    if not lock_items(project, [item.pk]):
        raise NotFound("The item has been deleted.")
    item.refresh_from_db(fields=["content", "shown_since", "shown_before"])
    if read and not item.displays(read):
        raise Conflict("The item has changed since you opened it. Read it again, and then decide.")
    cleaned = checked_answers(project, item.content_id, answers, complete=False)
    decision = NewLabel(
        item.pk, access.member.pk, cleaned, checked_note(note), lane=Lane.ADJUDICATION, saw_answers=True
    )
    [label] = append_labels(project, [decision])
    settings = TaskSettings.of(project)
    decided = set(item.gold.filter(adjudicated=True).values_list("scheme", flat=True))
    if all(scheme.name in decided for scheme in settings.annotation_schemes if scheme.judgeable):
        Item.objects.filter(pk=item.pk).update(wanted=0)
    summary = "; ".join(f"{name}: {settings.scheme(name).describe(value)}" for name, value in cleaned.items())
    log_activity(
        project, access.member, "gold.changed", f"Set the gold of {item.external_id} to {summary}"[:1000]
    )
    return label


def import_labels(project: Project, labels: Iterable[NewLabel]) -> tuple[int, int]:
    """Add labels made elsewhere, outside the cap. Returns how many were new, and how many unchanged.

    A person's answers to other schemes are kept, and importing a file again never undoes a later revision.
    Nor does it move a label to text that has changed since.
    """
    rows: dict[tuple[int, int], list[NewLabel]] = {}
    for label in labels:
        rows.setdefault((label.item_id, label.member_id), []).append(label)
    created = retried(partial(_import, project, rows)) if rows else 0
    return created, sum(map(len, rows.values())) - created


def _import(project: Project, rows: dict[tuple[int, int], list[NewLabel]]) -> int:
    items = set(lock_items(project, {item for item, _ in rows}))
    current, imported, shown = {}, {}, {}
    earlier = Label.objects.filter(item_id__in=items).exclude(lane=Lane.ADJUDICATION)
    for label in earlier.annotate(on_display=on_display()).order_by("item_id", "pk"):
        current[label.item_id, label.annotator_id] = label
        if label.on_display:
            shown[label.item_id, label.annotator_id] = label
        if label.lane == Lane.IMPORT:
            imported[label.item_id, label.annotator_id] = label
    new, created = [], 0
    for key, sent in rows.items():
        answers = {name: value for label in sent for name, value in label.answers.items()}
        note = checked_note(next((label.note for label in reversed(sent) if label.note), ""))
        known = [label for label in (current.get(key), imported.get(key)) if label]
        if key[0] not in items or any(_says(label, answers, note) for label in known):
            continue
        before = shown.get(key)
        new.append(
            NewLabel(
                *key,
                (before.answers if before else {}) | answers,
                note or (before.note if before else ""),
                saw_verdict=any(
                    [label.saw_verdict for label in sent] + [label.saw_verdict for label in known]
                ),
                created_at=sent[-1].created_at,
                lane=sent[-1].lane,
                seconds=sent[-1].seconds,
            )
        )
        created += len(sent)
    if new:
        append_labels(project, new, returned=False)
    return created


def _says(label: Label, answers: dict[str, Any], note: str) -> bool:
    return note in ("", label.note) and all(
        label.answers.get(name) == value for name, value in answers.items()
    )
