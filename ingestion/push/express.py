"""The short way for the commonest request: one small plain trace, sent to the webhook with a key.

Traces that arrive while another is being committed are committed together, so they share the key's check, the
transaction and the wait for the disk. Each is still answered only after its own commit. This path has no
errors of its own: whatever it cannot store goes on to the webhook's view, which stores or refuses it.
"""

import logging
import threading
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
from tenancy.access import access_by_key, key_in
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.ratelimit import count_request
from tenancy.responses import json_response
from tenancy.roles import Permission
from tenancy.scopes import project_scope

logger = logging.getLogger(__name__)

PATH = "/api/traces/webhook"
# The body is read before the key is checked, so it must be small.
_LARGEST_BODY = 256 * 1024


@dataclass
class _Sent:
    data: dict[str, Any]
    receipt: Receipt | None = None
    # Held until the trace has been dealt with, or its thread is to commit the next group.
    gate: threading.Lock = field(default_factory=threading.Lock)
    leads: bool = False


class ExpressMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._lock = threading.Lock()
        # For each key that has a group being committed, the traces that wait behind it.
        self._waiting: dict[str, list[_Sent]] = {}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path_info == PATH and (token := key_in(request)) and (data := _plain_trace(request)):
            self._take_turn(token, sent := _Sent(data))
            if sent.receipt:
                request.resolver_match = _route()
                return json_response(sent.receipt.reply())
        return self.get_response(request)

    def _take_turn(self, token: str, sent: _Sent) -> None:
        with self._lock:
            if token in self._waiting:
                sent.gate.acquire()
                self._waiting[token].append(sent)
            else:
                self._waiting[token], sent.leads = [], True
        sent.gate.acquire()
        if not sent.leads:
            return
        with self._lock:
            group, self._waiting[token] = [sent, *self._waiting[token]], []
        try:
            project = _commit(token, group)
        finally:
            with self._lock:
                successor = self._waiting[token].pop(0) if self._waiting[token] else None
                if successor is None:
                    del self._waiting[token]
            for other in group[1:]:
                other.gate.release()
            if successor:
                successor.leads = True
                successor.gate.release()
        if project:
            tally.count(project, sum(each.receipt is not None for each in group))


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


def _commit(token: str, group: list[_Sent]) -> Project | None:
    # Trying the connection first would cost a round trip. A dead one is replaced for the view.
    connection.health_check_done = True
    try:
        with suppress(Refused):
            return _store(token, group)
    except DatabaseError:
        connection.close()
    except Exception:
        # The view takes each trace alone, so only the one that caused this will fail.
        logger.exception("A group of traces could not be stored together")
    return None


def _store(token: str, group: list[_Sent]) -> Project | None:
    # All of the group had arrived before this check, so nothing sent after a key's revocation gets in.
    access = access_by_key(token)
    access.require(Permission.INGEST)
    project = access.project
    if not IngestionSettings.of(project).trace_ingestion.enabled:
        return None
    properties = TaskSettings.of(project).item_properties
    taken: dict[str, tuple[NewItem, _Sent]] = {}
    for sent in group:
        with suppress(Refused):
            item = generic.read(sent.data, properties)
            taken.setdefault(item.id, (item, sent))
    if not taken:
        return None
    count_request(project.organisation, len(taken))
    changed: dict[str, bool] = {}

    def merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        merged = generic.merge(old, new)
        changed[new[properties.id_key]] = merged != old
        return merged

    with project_scope(project):
        admit(project, [item for item, _ in taken.values()], merge)
    for name, (item, sent) in taken.items():
        sent.receipt = Receipt(steps={name: generic.count_steps(item.data)})
        sent.receipt.report.count(name not in changed, changed.get(name) is True, changed.get(name) is False)
    return project
