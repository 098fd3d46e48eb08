"""Refusals whose message is meant for the user. Pages, the API and commands all show it as it is."""

from collections.abc import Sequence
from typing import Any


class Refused(Exception):
    """The request cannot be carried out. The message names the cause and, where it can, the fix."""

    status = 400
    code = "invalid"

    def __init__(self, message: str, *, details: Sequence[str] = (), **extra: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = list(details)
        self.extra = extra

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"- {detail}" for detail in self.details)])


class NotLoggedIn(Refused):
    status = 401
    code = "not_authenticated"


class Forbidden(Refused):
    status = 403
    code = "forbidden"


class NotFound(Refused):
    status = 404
    code = "not_found"


class Conflict(Refused):
    status = 409
    code = "conflict"


class TooLarge(Refused):
    status = 413
    code = "too_large"


class TooManyRequests(Refused):
    status = 429
    code = "too_many_requests"


class Unavailable(Refused):
    status = 503
    code = "unavailable"
