"""Serving audit members in the order of their draws, whatever their priority."""

from annotation.extensions import QueueLane, Turn
from annotation.models import Lane
from annotation.settings import TaskSettings
from stats.audit import is_audit_turn
from tenancy.sql import THE_PROJECT, fetch

_LOWEST_DRAW = f"""
    SELECT id FROM annotation_item i
    WHERE {THE_PROJECT} AND audit_member AND NOT has_blind_label
      AND held = 0 AND %(member)s::bigint <> ALL(seen_by)
      -- OFFSET 0 keeps this a probe per candidate, in the order of the index.
      AND NOT EXISTS (
          SELECT FROM annotation_exposure WHERE item_id = i.id AND member_id = %(member)s OFFSET 0
      )
    ORDER BY audit_draw LIMIT 1
"""


def _lowest_draw(turn: Turn) -> int | None:
    if not TaskSettings.of(turn.project).audit.share:
        return None
    found = fetch(_LOWEST_DRAW, {"project": turn.project.pk, "member": turn.member.pk}, prepared=True)
    return found[0][0] if found else None


def _on_its_turn(turn: Turn) -> int | None:
    return _lowest_draw(turn) if is_audit_turn(turn.number) else None


LANES = [
    QueueLane(Lane.AUDIT, 50, _on_its_turn),
    # Turns are counted in assignments. Without this, an empty priority lane would stop the audit for good.
    QueueLane(Lane.AUDIT, 200, _lowest_draw),
]
