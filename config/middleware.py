import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from config import health, metrics
from tenancy.responses import json_response

logger = logging.getLogger("assay.requests")


def _report(parts: dict[str, bool]) -> HttpResponse:
    response = json_response(parts, 200 if all(parts.values()) else 503)
    response._has_been_logged = True  # type: ignore[attr-defined]  # Else each failed probe logs an error.
    return response


# Probes come by plain HTTP to a machine's own address, so they are answered before hosts and TLS are checked.
PROBES: dict[str, Callable[[HttpRequest], HttpResponse]] = {
    "/healthz": lambda request: _report(health.all_parts()),
    "/healthz/web": lambda request: _report({"database": health.database_answers()}),
    "/metrics": metrics.serve,
}


class OperationsMiddleware:
    """Answers probes, and logs every other request."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if probe := PROBES.get(request.path_info):
            return probe(request)
        started = time.perf_counter()
        response = self.get_response(request)
        milliseconds = round(1000 * (time.perf_counter() - started), 1)
        logger.info(
            "request", extra={"request": request, "status_code": response.status_code, "ms": milliseconds}
        )
        return response
