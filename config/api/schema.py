"""What every call has in common, so that a view describes only what is its own."""

import re
from typing import Any, cast

from drf_spectacular.openapi import AutoSchema

from config.api import models  # noqa: F401  Registers its extension.
from tenancy.api import ProjectAPIView
from tenancy.responses import ErrorReply
from tenancy.roles import PERMISSIONS

PREFIX = "/api/v1/orgs/{org}/projects/{project}/"
ERRORS = {
    "4XX": (
        "Refused: 400 invalid, 401 no valid key, 402 over budget, 403 not allowed for the role, "
        "404 not found, 409 conflict, 413 too large, 429 too many requests."
    ),
    "503": "The database is unavailable. Try again after `Retry-After` seconds.",
    "507": "The organisation's storage is full.",
}


def only_project_calls(endpoints: list[Any]) -> list[Any]:
    """Potato's routes are twins of these, kept for its clients."""
    return [endpoint for endpoint in endpoints if endpoint[0].startswith(PREFIX)]


class ProjectSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if not operation:
            return None
        needed = cast(ProjectAPIView, self.view).permissions[self.method]
        roles = ", ".join(role for role, permissions in PERMISSIONS.items() if needed in permissions)
        description = operation.get("description", "")
        if "summary" not in operation:
            operation["summary"], description = [*re.split(r"\.(?:\s+|$)", description, maxsplit=1), ""][:2]
        operation["description"] = f"{description}\n\nRoles: {roles}.".strip()
        reply = self.resolve_serializer(ErrorReply, "response")  # type: ignore[arg-type]
        error = {"application/json": {"schema": reply.ref}}
        for status, meaning in ERRORS.items():
            operation["responses"].setdefault(status, {"description": meaning, "content": error})
        return operation

    def _words(self) -> list[str]:
        return self.path.removeprefix(PREFIX).strip("/").split("/")

    def get_operation_id(self) -> str:
        return re.sub(r"\W+", "_", " ".join([self.method.lower(), *self._words()])).strip("_")

    def get_tags(self) -> list[str]:
        return [self._words()[0] or "project"]

    def get_auth(self) -> list[dict[str, Any]]:
        return [{"key": []}, {"bearer": []}]

    def map_parsers(self) -> list[str]:
        return ["application/json"]

    def _resolve_path_parameters(self, variables: list[str]) -> list[Any]:
        parameters = super()._resolve_path_parameters(variables)
        names = {"org": "The organisation's short name.", "project": "The project's short name."}
        for parameter in parameters:
            if parameter["name"] in names:
                parameter["description"] = names[parameter["name"]]
        return parameters
