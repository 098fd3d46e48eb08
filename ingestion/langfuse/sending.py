"""Sending the outbox. A score may go twice, if a worker dies, but Langfuse then holds it once."""

from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from django.utils import timezone

from annotation.traces import as_text
from ingestion.langfuse.client import BadRequest, Langfuse, LangfuseError, RateLimited, RouteMissing
from ingestion.langfuse.models import LangfuseSource, OutgoingScore
from ingestion.langfuse.records import iso
from ingestion.langfuse.server import LangfuseServer
from ingestion.spans.span import amount, mapping

State = OutgoingScore.State
# With the longest comments this stays under Langfuse's 1 MB.
_BATCH = 50
_LONGEST_BACKOFF = 3600


def due_scores(source: LangfuseSource) -> list[OutgoingScore]:
    due = OutgoingScore.objects.filter(source=source, state=State.PENDING, due_at__lte=timezone.now())
    rows = list(due.order_by("due_at")[:_BATCH])
    # A withdrawal takes a request of its own.
    return [row for row in rows if row.body] or rows[:1]


def send_scores(server: LangfuseServer, api: Langfuse, rows: list[OutgoingScore]) -> None:
    """A failure delays these scores only, so that reading carries on."""
    try:
        if rows[0].body is None:
            with suppress(RouteMissing):
                api.call("DELETE", f"/scores/{rows[0].score_id}")
            _mark(rows, State.CONFIRMED)
            return
        first, second = (_as_list, _as_events) if server.takes_score_lists else (_as_events, _as_list)
        try:
            first(api, rows)
        except (RouteMissing, BadRequest):
            second(api, rows)
    except RateLimited:
        raise
    except LangfuseError as error:
        _delay(rows, error.message)


def _as_list(api: Langfuse, rows: list[OutgoingScore]) -> None:
    scores = [{"id": row.score_id, "timestamp": iso(row.timestamp), **mapping(row.body)} for row in rows]
    reply = api.call("POST", "/scores", body=scores)
    if not (amount(reply.get("rejected")) or reply.get("errors")):
        _mark(rows, State.SENT)
    elif len(rows) == 1:
        _mark(rows, State.FAILED, as_text(reply.get("errors")))
    else:
        # The reply does not say which were rejected.
        _as_list(api, rows[: len(rows) // 2])
        _as_list(api, rows[len(rows) // 2 :])


def _as_events(api: Langfuse, rows: list[OutgoingScore]) -> None:
    # Langfuse drops an event whose id it has seen, so a changed score needs a new one.
    events = {str(uuid4()): row for row in rows}
    batch = [
        {
            "id": key,
            "type": "score-create",
            "timestamp": iso(row.timestamp),
            "body": {"id": row.score_id, **mapping(row.body)},
        }
        for key, row in events.items()
    ]
    errors = api.call("POST", "/ingestion", body={"batch": batch}).get("errors")
    for error in map(mapping, errors if isinstance(errors, list) else ()):
        if row := events.pop(as_text(error.get("id")), None):
            reason = as_text(error.get("error") or error.get("message"))
            if amount(error.get("status")) == 400:
                _mark([row], State.FAILED, reason)
            else:
                _delay([row], reason)
    _mark(list(events.values()), State.SENT)


def _mark(rows: list[OutgoingScore], state: State, error: str = "") -> None:
    OutgoingScore.objects.filter(pk__in=[row.pk for row in rows]).update(state=state, error=error[:500])


def _delay(rows: list[OutgoingScore], error: str) -> None:
    attempts = max(row.attempts for row in rows) + 1
    due_at = timezone.now() + timedelta(seconds=min(2 ** min(attempts - 1, 12), _LONGEST_BACKOFF))
    pending = OutgoingScore.objects.filter(pk__in=[row.pk for row in rows], state=State.PENDING)
    pending.update(attempts=attempts, due_at=due_at, error=error[:500])
