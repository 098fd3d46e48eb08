"""The short way for the commonest request: one small plain trace, sent to the webhook with a key.

Traces that arrive while another is being committed are committed together, so they share the key's check, the
transaction and the wait for the disk. Each is still answered only after its own commit. This path has no
errors of its own: whatever it cannot store goes on to the webhook's view, which stores or refuses it.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.urls import ResolverMatch, resolve

from annotation.items import NewItem
from annotation.settings import TaskSettings
from ingestion.decoding import decode_json
from ingestion.door import admit
from ingestion.push import generic, tally
from ingestion.push.receiving import Receipt, is_plain
from ingestion.settings import IngestionSettings
from tenancy.access import Access, access_by_key, key_in
from tenancy.errors import Refused
from tenancy.ratelimit import count_request
from tenancy.responses import json_response
from tenancy.roles import Permission
from tenancy.scopes import project_scope

PATH = "/api/traces/webhook"
# The body is read before the key is checked, so it must be small.
_LARGEST_BODY = 256 * 1024
# During a burst, a revoked key goes on working for at most this long.
_TRUST_SECONDS = 0.1


@dataclass
class _Sent:
    data: dict[str, Any]
    receipt: Receipt | None = None
    # Held until the trace has been dealt with, or its thread is to commit the next group.
    gate: threading.Lock = field(default_factory=threading.Lock)
    leads: bool = False


@dataclass
class _Burst:
    """One key's groups, for as long as each finds another waiting behind it."""

    token: str
    waiting: list[_Sent] = field(default_factory=list)
    access: Access | None = None
    checked_at: float = 0.0
    untallied: int = 0

    def checked_access(self) -> Access:
        if self.access is None or time.monotonic() - self.checked_at > _TRUST_SECONDS:
            self.tally()
            self.access, self.checked_at = access_by_key(self.token), time.monotonic()
        return self.access

    def tally(self) -> None:
        if self.access and self.untallied:
            tally.count(self.access.project, self.untallied)
        self.untallied = 0


class ExpressMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._lock = threading.Lock()
        self._bursts: dict[str, _Burst] = {}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path_info == PATH and (token := key_in(request)) and (data := _plain_trace(request)):
            self._take_turn(token, sent := _Sent(data))
            if sent.receipt:
                request.resolver_match = _route()
                return json_response(sent.receipt.reply())
        return self.get_response(request)

    def _take_turn(self, token: str, sent: _Sent) -> None:
        with self._lock:
            if burst := self._bursts.get(token):
                sent.gate.acquire()
                burst.waiting.append(sent)
            else:
                self._bursts[token] = burst = _Burst(token)
                sent.leads = True
        sent.gate.acquire()
        if not sent.leads:
            return
        with self._lock:
            group, burst.waiting = [sent, *burst.waiting], []
        try:
            _commit(burst, group)
        finally:
            with self._lock:
                successor = burst.waiting.pop(0) if burst.waiting else None
                if successor is None:
                    del self._bursts[token]
            for other in group[1:]:
                other.gate.release()
            if successor:
                successor.leads = True
                successor.gate.release()
            else:
                burst.tally()


@cache
def _route() -> ResolverMatch:
    return resolve(PATH)


def _plain_trace(request: HttpRequest) -> dict[str, Any] | None:
    meta = request.META
    length = meta.get("CONTENT_LENGTH") or ""
    if request.method != "POST" or meta.get("QUERY_STRING") or "HTTP_CONTENT_ENCODING" in meta:
        return None
    if not length.isdecimal() or int(length) > _LARGEST_BODY:
        return None
    try:
        data, repairs = decode_json(request.body)
    except (Refused, UnreadablePostError):
        return None
    return data if isinstance(data, dict) and not repairs and is_plain(data) else None


def _commit(burst: _Burst, group: list[_Sent]) -> None:
    # Trying the connection first would cost a round trip. A dead one is replaced for the view.
    connection.health_check_done = True
    try:
        with suppress(Refused):
            _store(burst, group)
    except DatabaseError:
        connection.close()


def _store(burst: _Burst, group: list[_Sent]) -> None:
    access = burst.checked_access()
    access.require(Permission.INGEST)
    project = access.project
    if not IngestionSettings.of(project).trace_ingestion.enabled:
        return
    properties = TaskSettings.of(project).item_properties
    taken: dict[str, tuple[NewItem, _Sent]] = {}
    for sent in group:
        with suppress(Refused):
            item = generic.read(sent.data, properties)
            taken.setdefault(item.id, (item, sent))
    count_request(project.organisation, len(taken))
    changed: dict[str, bool] = {}

    def merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        merged = generic.merge(old, new)
        changed[new[properties.id_key]] = merged != old
        return merged

    with project_scope(project):
        admit(project, [item for item, _ in taken.values()], merge)
    burst.untallied += len(taken)
    for name, (item, sent) in taken.items():
        sent.receipt = Receipt(steps={name: generic.count_steps(item.data)})
        sent.receipt.report.count(name not in changed, changed.get(name) is True, changed.get(name) is False)
