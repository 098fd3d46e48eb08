"""Who labels what next.

Claims in a project take turns on its counter's row, so assignments have a true order and the cap is exact.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotation import extensions
from annotation.blindness import expose, withheld
from annotation.display import View, build_view, displayed_data
from annotation.extensions import Change, Turn, Withheld
from annotation.gold import recount
from annotation.items import announce
from annotation.labels import (
    NewLabel,
    append_labels,
    checked_answers,
    checked_note,
    checked_seconds,
    own_labels,
    revise,
)
from annotation.leases import release, release_expired, renew
from annotation.models import Assignment, Exposure, Item, Label, Lane, QueueCounter, on_display
from annotation.settings import Strategy, TaskSettings
from tenancy.access import Access
from tenancy.errors import Conflict, NotFound
from tenancy.sql import THE_PROJECT, columns, fetch, fetch_models

State = Assignment.State
PRIORITY_LANE = 100


@dataclass(frozen=True)
class Served:
    """An assignment, with all that its holder may see. `item` and `payload` are not for them."""

    assignment: Assignment
    item: Item
    settings: TaskSettings
    payload: dict[str, Any]
    badge: str
    verdicts: list[dict[str, Any]]

    @cached_property
    def data(self) -> dict[str, Any]:
        return displayed_data(self.settings, self.payload)

    @cached_property
    def view(self) -> View:
        return build_view(self.settings, self.payload)


_OPEN = f"{THE_PROJECT} AND wanted > labelled + held AND NOT settled"
# The index is ordered by who has seen an item, so this reads the head of each such group and no more.
# A plain scan in order of position would walk past all that this person has seen and others have yet to.
_BEST = f"""
    WITH RECURSIVE groups AS (
        (SELECT seen_by FROM annotation_item WHERE {_OPEN} ORDER BY seen_by, position, id LIMIT 1)
        UNION ALL
        SELECT (
            SELECT seen_by FROM annotation_item WHERE {_OPEN} AND seen_by > groups.seen_by
            ORDER BY seen_by, position, id LIMIT 1
        ) FROM groups WHERE seen_by IS NOT NULL
    )
    SELECT head.id FROM groups, LATERAL (
        SELECT id, position, labelled + held AS taken FROM annotation_item
        WHERE {_OPEN} AND seen_by = groups.seen_by AND labelled + held < %(cap)s ORDER BY position, id LIMIT 1
    ) head
    WHERE %(member)s::bigint <> ALL(groups.seen_by)
    ORDER BY head.position, CASE WHEN %(fewest_first)s THEN head.taken END, head.id LIMIT 1
"""
_LEASE = f"""
    WITH i AS (
        UPDATE annotation_item
        SET held = held + 1, seen_by = ARRAY(SELECT unnest(seen_by || %(member)s::bigint) ORDER BY 1)
        WHERE id = %(item)s AND %(member)s::bigint <> ALL(seen_by)
          AND NOT EXISTS (
              SELECT FROM annotation_assignment
              WHERE project_id = %(project)s AND member_id = %(member)s AND state = 'held'
          )
          AND (%(outside_cap)s OR wanted > labelled + held AND NOT settled)
        RETURNING *
    ), a AS (
        INSERT INTO annotation_assignment (
            project_id, item_id, content_id, member_id, lane, state,
            badge_shown, skip_reason, created_at, expires_at
        )
        SELECT project_id, id, content_id, %(member)s, %(lane)s, 'held', blind_badge, '',
            %(now)s, %(until)s FROM i
        RETURNING *
    ), counted AS (
        UPDATE annotation_queuecounter SET assignments = assignments + 1
        WHERE project_id = %(project)s AND EXISTS (SELECT FROM a)
    )
    SELECT {columns(Assignment, "a")}, {columns(Item, "i")} FROM a, i
"""
_OWN_AND_EXPIRED = f"""
    SELECT {columns(Assignment, "a")}, {columns(Item, "i")}
    FROM annotation_assignment a, LATERAL (SELECT * FROM annotation_item WHERE id = a.item_id LIMIT 1) i
    WHERE a.project_id = %s AND state = 'held' AND (member_id = %s OR expires_at <= %s)
"""
_CONTENT = "SELECT data FROM annotation_content WHERE id = %s"


def next_assignment(access: Access) -> Served | None:
    """The assignment that the member holds, else a new one, else None."""
    if held := _held(access):
        return present(access, held)
    with transaction.atomic():
        claimed = _claim(access, _take_turn(access))
    if claimed:
        return present(access, claimed, first_sight=True)
    # The same person may have asked twice at once, and been served by the other request.
    return present(access, held) if (held := _held(access)) else None


def _held(access: Access) -> Assignment | None:
    """The member's lease, renewed. Other people's expired leases are released on the way."""
    now, lease_time = timezone.now(), TaskSettings.of(access.project).lease
    params = [access.project.pk, access.member.pk, now]
    leases = fetch_models(_OWN_AND_EXPIRED, params, Assignment, Item, prepared=True)
    for lease, item in leases:
        if lease.member_id == access.member.pk:
            lease.item = item
            # Going back to a skipped or abandoned item may have used up the quota since.
            if quota_reached(access):
                release(Assignment.objects.filter(pk=lease.pk))
                break
            # A reload moments after the claim is not worth a write to disk.
            if lease.expires_at - now > lease_time * 0.9 or renew(access, lease.pk):
                return lease
    if leases:
        release_expired()
    return None


def has_work(access: Access) -> bool:
    """Whether `next_assignment` would find something. It claims nothing."""
    if Assignment.objects.filter(member=access.member, state=State.HELD).exists():
        return True
    release_expired()
    done = QueueCounter.objects.values_list("assignments", flat=True).first() or 0
    return _pick(access, done + 1) is not None


def quota_reached(access: Access) -> bool:
    if (quota := TaskSettings.of(access.project).quota) is None:
        return False
    return Assignment.objects.filter(member=access.member, state=State.SUBMITTED).count() >= quota


def _take_turn(access: Access) -> int:
    lock = "SELECT assignments + 1 FROM annotation_queuecounter WHERE project_id = %s FOR NO KEY UPDATE"
    while not (turn := fetch(lock, [access.project.pk], prepared=True)):
        QueueCounter.objects.bulk_create([QueueCounter(project=access.project)], ignore_conflicts=True)
    return turn[0][0]


def _pick(access: Access, number: int) -> tuple[Lane, int] | None:
    if not TaskSettings.of(access.project).annotation_schemes or quota_reached(access):
        return None
    turn = Turn(access.project, access.member, number)
    for lane in sorted([*extensions.lanes, _PRIORITY], key=lambda lane: lane.order):
        if (item := lane.pick(turn)) is not None:
            return lane.name, item
    return None


def _best_open_item(turn: Turn) -> int | None:
    settings = TaskSettings.of(turn.project)
    best = fetch(
        _BEST,
        {
            "project": turn.project.pk,
            "member": turn.member.pk,
            # Rows keep an earlier, higher cap until re-scoring reaches them.
            "cap": settings.highest_cap,
            "fewest_first": settings.strategy is Strategy.LEAST_ANNOTATED,
        },
        prepared=True,
    )
    return best[0][0] if best else None


_PRIORITY = extensions.QueueLane(Lane.PRIORITY, PRIORITY_LANE, _best_open_item)


def _claim(access: Access, number: int) -> Assignment | None:
    tried = set()
    # An import or a hand-off may take the item between the pick and the lease.
    while (picked := _pick(access, number)) and picked not in tried:
        tried.add(picked)
        lane, item_id = picked
        now = timezone.now()
        params = {
            "project": access.project.pk,
            "member": access.member.pk,
            "item": item_id,
            "lane": lane.value,
            "outside_cap": lane is not Lane.PRIORITY,
            "now": now,
            "until": now + TaskSettings.of(access.project).lease,
        }
        for assignment, item in fetch_models(_LEASE, params, Assignment, Item, prepared=True):
            assignment.item = item
            return assignment
    return None


def present(access: Access, assignment: Assignment, *, first_sight: bool = False) -> Served:
    """What the holder is to be shown, on the record."""
    project, item = access.project, assignment.item
    [(payload,)] = fetch(_CONTENT, [assignment.content_id], prepared=True)
    hidden = withheld(project, item)
    badge = {Withheld.NOTHING: item.badge, Withheld.VERDICTS: item.blind_badge}.get(hidden, "")
    sources = () if hidden or not item.displays(assignment.content_id) else extensions.inline_verdicts
    verdicts = [verdict for source in sources for verdict in source(project, item)]
    if verdicts or badge not in ("", item.blind_badge):
        expose(access, [item.pk], Exposure.Kind.VERDICT)
    # A lease starts out with the usual badge, so that serving it takes no second commit.
    if (badge or first_sight) and badge != assignment.badge_shown:
        assignment.badge_shown = badge
        fetch("UPDATE annotation_assignment SET badge_shown = %s WHERE id = %s", [badge, assignment.pk])
    return Served(assignment, item, TaskSettings.of(project), msgspec.json.decode(payload), badge, verdicts)


def _lock(access: Access, assignment_id: int) -> Assignment:
    """The member's assignment, locked after its item as everywhere else."""
    for item, assignment in fetch_models(
        f"""
        WITH i AS MATERIALIZED (
            SELECT * FROM annotation_item WHERE id = (
                SELECT item_id FROM annotation_assignment
                WHERE id = %(id)s AND project_id = %(project)s AND member_id = %(member)s
            ) FOR NO KEY UPDATE
        )
        SELECT {columns(Item, "i")}, {columns(Assignment, "a")} FROM i, annotation_assignment a
        WHERE a.id = %(id)s FOR NO KEY UPDATE OF a
        """,
        {"id": assignment_id, "project": access.project.pk, "member": access.member.pk},
        Item,
        Assignment,
        prepared=True,
    ):
        assignment.item = item
        return assignment
    raise NotFound("You have no such assignment in this project.")


@transaction.atomic
def submit(
    access: Access,
    assignment_id: int,
    answers: Mapping[str, Any],
    note: str = "",
    seconds: float | None = None,
) -> Label:
    """Store the label. A repeat stores nothing, and one with other answers is a revision."""
    assignment = _lock(access, assignment_id)
    item = assignment.item
    if assignment.state != State.HELD:
        mine = _on_the_same_text(assignment)
        if mine.filter(state=State.SUBMITTED).exists():
            return _submit_again(access, assignment, answers, note, seconds)
        # The lease ran out or was skipped. The answers still count if they take nobody's place.
        if again := mine.filter(state=State.HELD).first():
            assignment = again
        else:
            _check_room(access, assignment)
    if seconds is None:
        seconds = (timezone.now() - assignment.created_at).total_seconds()
    label = NewLabel(
        item.pk,
        access.member.pk,
        checked_answers(access.project, assignment.content_id, answers),
        checked_note(note),
        lane=assignment.lane,
        content_id=assignment.content_id,
        seconds=checked_seconds(seconds),
        saw_badge=bool(assignment.badge_shown),
    )
    fetch(
        "UPDATE annotation_assignment SET state = 'submitted' WHERE id = %s", [assignment.pk], prepared=True
    )
    return append_labels(access.project, [label])[0]


def _on_the_same_text(assignment: Assignment) -> QuerySet[Assignment]:
    """The holder's assignments of the item. After a resend that changes it, they can be served it afresh."""
    mine = Assignment.objects.filter(item=assignment.item_id, member=assignment.member_id)
    shown = assignment.item.displays(assignment.content_id)
    return mine.filter(on_display() if shown else Q(content=assignment.content_id))


def _submit_again(
    access: Access, assignment: Assignment, answers: Mapping[str, Any], note: str, seconds: float | None
) -> Label:
    item, content = assignment.item, assignment.content_id
    latest = own_labels(access).get(item=item)
    if latest.content_id == content or (item.displays(content) and item.displays(latest.content_id)):
        return revise(access, item, answers, note, seconds)
    given = checked_answers(access.project, content, answers)
    if repeated := item.labels.filter(annotator=access.member, content=content, answers=given).last():
        return repeated
    raise Conflict("The item has changed, and you have labelled it again since. Revise that label instead.")


def _check_room(access: Access, assignment: Assignment) -> None:
    item = assignment.item
    if not item.displays(assignment.content_id):
        raise Conflict("Your time with this item ran out, and it has changed since.")
    audit_needs_it = assignment.lane == Lane.AUDIT and not item.has_blind_label and not item.held
    lanes = (lane for lane in extensions.lanes if lane.name == assignment.lane)
    needed = audit_needs_it or any(lane.needs and lane.needs(access.project, item) for lane in lanes)
    if item.labelled + item.held >= item.wanted and not needed:
        raise Conflict("Your time with this item ran out, and it has gone to someone else.")
    if quota_reached(access):
        raise Conflict("You have labelled as many items as this project allows one person.")


@transaction.atomic
def skip(access: Access, assignment_id: int, reason: str = "") -> None:
    """Pass the item to someone else. It is not served to this member again."""
    assignment = _lock(access, assignment_id)
    mine = _on_the_same_text(assignment)
    if mine.filter(state=State.SUBMITTED).exists():
        raise Conflict("You have labelled this item already. Revise the label instead.")
    if assignment.state != State.SKIPPED:
        assignment = mine.filter(state=State.HELD).first() or assignment
        mine.filter(pk=assignment.pk).update(state=State.SKIPPED, skip_reason=checked_note(reason))
        recount([assignment.item_id])
        announce(access.project, Change.SKIP, [assignment.item_id])
