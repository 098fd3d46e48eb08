"""The short way for the commonest request: one small plain trace, sent to the webhook with a key.

A project's traces that arrive together are committed together, so they share the check of their keys, the
transaction and the wait for the disk. Each is still answered only after its own commit. This path has no
errors of its own: whatever it cannot store goes on to the webhook's view, which stores or refuses it.
"""

import io
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from annotation.items import NewItem
from annotation.settings import TaskSettings
from ingestion.decoding import decode_json
from ingestion.door import admit
from ingestion.push import generic, tally
from ingestion.push.grouping import Grouper
from ingestion.push.receiving import Receipt, is_plain
from ingestion.settings import IngestionSettings
from tenancy.access import key_in_headers, project_of_keys
from tenancy.errors import Refused
from tenancy.keys import digest_of
from tenancy.models import Project
from tenancy.ratelimit import count_request
from tenancy.responses import encode_json
from tenancy.roles import Permission
from tenancy.scopes import project_scope

logger = logging.getLogger(__name__)
_requests = logging.getLogger("assay.requests")

PATH = "/api/traces/webhook"
# The body is read before the key is checked, so it must be small.
_LARGEST_BODY = 256 * 1024
_HEADERS = [("Content-Type", "application/json"), ("X-Content-Type-Options", "nosniff")]


@dataclass(slots=True)
class _Sent:
    # The digest of its key.
    key: str
    data: dict[str, Any]
    receipt: Receipt | None = None


class Express:
    """Stands in front of Django, whose own work on a request costs more than storing a trace does."""

    def __init__(self, django: WSGIApplication) -> None:
        self.django = django
        self._grouper = Grouper(self._commit)
        # The project of each key that has stored a trace. Until then, a key's traces are grouped apart.
        self._project_of: dict[str, str] = {}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.perf_counter()
        if _may_be_plain(environ) and (token := key_in_headers(environ)) and (data := _plain_trace(environ)):
            sent = _Sent(digest_of(token), data)
            self._grouper.join(self._project_of.get(sent.key, sent.key), sent)
            if sent.receipt:
                body = encode_json(sent.receipt.reply())
                start_response("200 OK", [*_HEADERS, ("Content-Length", str(len(body)))])
                about = {"method": "POST", "route": PATH, "status": 200}
                milliseconds = round(1000 * (time.perf_counter() - started), 1)
                _requests.info("request", extra={"about": about, "ms": milliseconds})
                return [body]
        return self.django(environ, start_response)

    def _commit(self, _: str, group: list[_Sent]) -> None:
        # Trying the connection first would cost a round trip. A dead one is replaced for the view.
        connection.health_check_done = True
        try:
            # All of the group came before this check, so nothing sent after a key's revocation gets in.
            project, allowed = project_of_keys({sent.key for sent in group}, Permission.INGEST)
            if project and not project.archived_at:
                self._project_of |= dict.fromkeys(allowed, str(project.pk))
                with suppress(Refused):
                    _store(project, [sent for sent in group if sent.key in allowed])
        except DatabaseError:
            connection.close()
        except Exception:
            # The view takes each trace alone, so only the one that caused this will fail.
            logger.exception("A group of traces could not be stored together")


def _may_be_plain(environ: WSGIEnvironment) -> bool:
    if environ["PATH_INFO"] != PATH or environ["REQUEST_METHOD"] != "POST":
        return False
    # Django sends these on to HTTPS.
    if (secure := settings.SECURE_PROXY_SSL_HEADER) and environ.get(secure[0]) != secure[1]:
        return False
    length = environ.get("CONTENT_LENGTH") or ""
    small = length.isdecimal() and int(length) <= _LARGEST_BODY
    return small and not environ.get("QUERY_STRING") and "HTTP_CONTENT_ENCODING" not in environ


def _plain_trace(environ: WSGIEnvironment) -> dict[str, Any] | None:
    length, body = int(environ["CONTENT_LENGTH"]), b""
    with suppress(OSError):
        body = environ["wsgi.input"].read(length)
    environ["wsgi.input"] = io.BytesIO(body)
    try:
        data, repairs = decode_json(body)
    except Refused:
        return None
    whole = len(body) == length and not repairs
    return data if whole and isinstance(data, dict) and is_plain(data) else None


def _store(project: Project, group: list[_Sent]) -> None:
    if not IngestionSettings.of(project).trace_ingestion.enabled:
        return
    properties = TaskSettings.of(project).item_properties
    taken: dict[str, tuple[NewItem, _Sent]] = {}
    for sent in group:
        with suppress(Refused):
            item = generic.read(sent.data, properties)
            taken.setdefault(item.id, (item, sent))
    if not taken:
        return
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
    tally.count(project, len(taken))
