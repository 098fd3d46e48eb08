from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware

from tenancy.errors import Refused
from tenancy.responses import as_refusal, error_json, error_response

_POLICY = (
    "default-src 'self'; script-src 'self'{}; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)
STRICT_POLICY = _POLICY.format("")
# The admin theme's Alpine evaluates its attributes.
ADMIN_POLICY = _POLICY.format(" 'unsafe-eval'")


class GuardMiddleware:
    """Sets the Content-Security-Policy, and turns refusals into replies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_json(Refused("The address contains a NUL character."))
        response = self.get_response(request)
        in_admin = getattr(request, "current_app", None) == "admin"
        response.setdefault("Content-Security-Policy", ADMIN_POLICY if in_admin else STRICT_POLICY)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = as_refusal(error)
        return error_response(request, refusal) if refusal else None


class _SameRequestRedirect(HttpResponsePermanentRedirect):
    status_code = 308


class FinalSlashMiddleware(CommonMiddleware):
    """After a 301, clients repeat `POST items` as `GET items/`, which answers 200 and stores nothing."""

    response_redirect_class = _SameRequestRedirect
