"""One JSON object, or one readable line, for each event, with no secrets in it."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

from django.http import HttpRequest
from gunicorn.glogging import Logger

# API keys, providers' keys, credentials in a header, and passwords in a URL or a connection string.
_SECRET = re.compile(
    r"\bassay_[0-9a-f]{64}|\bsk-[\w-]{8,}|(?<=Bearer )\S{8,}|(?<=Basic )[\w+/=]{12,}"
    r"|(?<=://)[^/\s@]*:[^/\s]*(?=@)|(?<=password=)[^\s&]+"
)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    message = record.getMessage()
    about: dict[str, Any] = getattr(record, "about", {})
    request = getattr(record, "request", None)
    if isinstance(request, HttpRequest):
        # The route stands in for the path, which can hold an invitation's or a password reset's token.
        match = request.resolver_match
        route = f"/{match.route.removeprefix('^').removesuffix('/?$')}" if match else "-"
        message = message.replace(f": {request.path}", f": {route}")
        about = {"method": request.method, "route": route, "status": getattr(record, "status_code", None)}
        about |= {name: match.kwargs[name] for name in ("org", "project") if match and name in match.kwargs}
    if hasattr(record, "ms"):
        about["ms"] = record.ms
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "pid": record.process,
        "message": _SECRET.sub("[hidden]", message),
        **about,
    }


class JSONFormatter(logging.Formatter):
    def fields(self, record: logging.LogRecord) -> dict[str, Any]:
        fields = _fields(record)
        if record.exc_info:
            fields["exception"] = _SECRET.sub("[hidden]", self.formatException(record.exc_info))
        return fields

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))


class TextFormatter(JSONFormatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        exception = fields.pop("exception", "")
        del fields["pid"]
        return f"{' '.join(map(str, fields.values()))}\n{exception}".rstrip()


class GunicornLogger(Logger):
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
