"""JSON replies, and the one shape of an error: {error, code, details}."""

import logging
from typing import Any

import msgspec
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from pydantic import BaseModel
from redis import RedisError

from tenancy.errors import Forbidden, NotFound, NotLoggedIn, Refused, TooLarge, Unavailable

logger = logging.getLogger(__name__)


class ErrorReply(BaseModel):
    error: str
    code: str
    details: list[str]


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if isinstance(value, str):
        return str.__str__(value)[:]
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


encode_json = msgspec.json.Encoder(enc_hook=_plain).encode


def json_response(data: Any, status: int = 200) -> HttpResponse:
    return HttpResponse(encode_json(data), status=status, content_type="application/json")


def wants_html(request: HttpRequest) -> bool:
    """Whether a browser is loading a page. `?format=html` and `?format=json` overrule its Accept header."""
    asked = request.GET.get("format")
    return asked == "html" or (asked != "json" and "text/html" in request.META.get("HTTP_ACCEPT", ""))


def as_refusal(error: Exception) -> Refused | None:
    """What to tell the user of an exception, or None when it is a fault of ours."""
    match error:
        case Refused():
            return error
        case Http404():
            return NotFound("There is nothing at this address, or you are not a member of its project.")
        case PermissionDenied():
            return Forbidden("Your role does not allow this.")
        case RequestDataTooBig():
            return TooLarge("The request's body is too large.")
        case RedisError():
            logger.warning("Redis failed: %s", error)
            return Unavailable("Redis is unavailable. Try again shortly.", retry_after=5)
        case OperationalError() | InterfaceError():
            logger.warning("The database failed: %s", error)
            return Unavailable("The database is unavailable. Try again shortly.", retry_after=5)
    return None


def error_json(refusal: Refused) -> HttpResponse:
    body = {"error": refusal.message, "code": refusal.code, "details": refusal.details, **refusal.extra}
    response = json_response(body, refusal.status)
    if "retry_after" in refusal.extra:
        response["Retry-After"] = refusal.extra["retry_after"]
    if refusal.status == NotLoggedIn.status:
        response["WWW-Authenticate"] = "Bearer"
    return response


def error_response(request: HttpRequest, refusal: Refused) -> HttpResponse:
    """A page for a browser's page load, JSON for everything else."""
    if not wants_html(request):
        return error_json(refusal)
    if isinstance(refusal, NotLoggedIn) and "text/html" in request.META.get("HTTP_ACCEPT", ""):
        return redirect_to_login(request.get_full_path())
    # With the database down, a page must not look for the user.
    known_request = None if isinstance(refusal, Unavailable) else request
    return render(known_request, "tenancy/error.html", {"refusal": refusal}, status=refusal.status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, as_refusal(Http404()) or NotFound(""))
