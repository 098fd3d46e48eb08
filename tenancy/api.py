"""The base of every REST call about a project."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from drf_spectacular.utils import OpenApiParameter
from pydantic import BaseModel, ConfigDict
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import APIException
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from tenancy.access import Access
from tenancy.blocks import M, did_you_mean, parse
from tenancy.errors import Refused
from tenancy.responses import as_refusal, encode_json, error_json
from tenancy.roles import Permission
from tenancy.scopes import project_scope
from tenancy.text import MAX_BIGINT, as_bigint, load_json
from tenancy.views import admit_to_route

Row = TypeVar("Row", bound=Model)
T = TypeVar("T")

PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
PAGING = [
    OpenApiParameter("cursor", str, description="From the previous page's `next`."),
    OpenApiParameter("limit", int, description=f"{PAGE_SIZE} unless given, at most {MAX_PAGE_SIZE}."),
]
PAGING_NAMES = [each.name for each in PAGING]


class Body(BaseModel):
    """A request's body. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class Page(BaseModel, Generic[T]):
    results: list[T]
    next: str | None


class JSONRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else encode_json(data)


class ProjectAPIView(APIView):
    """Handlers run inside the project's scope, with `self.access`, and get only their own path arguments."""

    # What each HTTP method needs. A method that is not here is refused.
    permissions: ClassVar[dict[str, Permission]]
    access: Access

    authentication_classes = ()
    permission_classes = ()
    renderer_classes = (JSONRenderer,)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        self._path = kwargs.pop("org", None), kwargs.pop("project", None)
        self.http_method_names = [method.lower() for method in self.permissions]
        with ExitStack() as self._scope:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        request.accepted_renderer, request.accepted_media_type = JSONRenderer(), JSONRenderer.media_type
        permission = self.permissions.get(request.method or "") or next(iter(self.permissions.values()))
        self.access = admit_to_route(request._request, permission, *self._path)
        if not self.access.by_key:
            SessionAuthentication().enforce_csrf(request._request)  # type: ignore[arg-type]
        self._scope.enter_context(project_scope(self.access.project))

    def handle_exception(self, exc: Exception) -> HttpResponse:  # type: ignore[override]
        refusal = as_refusal(exc)
        if isinstance(exc, APIException):
            refusal = Refused(str(exc.detail))
            refusal.status, refusal.code = exc.status_code, exc.default_code
        if refusal is None:
            raise exc
        return error_json(refusal)

    def body(self, model: type[M]) -> M:
        """The JSON body, whatever its content type says. An empty one is `{}`."""
        raw = self.request._request.body
        return parse(model, load_json(raw) if raw.strip() else {})

    def page(
        self,
        rows: QuerySet[Row],
        describe: Callable[[list[Row]], list[Any]],
        *,
        newest_first: bool = False,
        besides: Sequence[str] = (),
    ) -> Response:
        """One `Page` by primary key, so that no row is skipped or repeated while others arrive.

        `besides` names the parameters that the caller has read.
        """
        check_parameters(self.request.GET, [*PAGING_NAMES, *besides])
        limit = whole_number(self.request._request, "limit", PAGE_SIZE, least=1, most=MAX_PAGE_SIZE)
        if cursor := whole_number(self.request._request, "cursor", 0):
            rows = rows.filter(pk__lt=cursor) if newest_first else rows.filter(pk__gt=cursor)
        found = list(rows.order_by("-pk" if newest_first else "pk")[: limit + 1])
        following = None
        if len(found) > limit:
            following = replace_query_param(self.request.build_absolute_uri(), "cursor", found[limit - 1].pk)
        return Response({"results": describe(found[:limit]), "next": following})


def check_parameters(params: Mapping[str, Any], known: Sequence[str]) -> None:
    """A filter that was ignored would give, or act on, more than was meant."""
    for name in params:
        if name not in known:
            hint = (
                did_you_mean(name[:50].strip().lower(), known) or f" The parameters are {', '.join(known)}."
            )
            raise Refused(f"There is no parameter {name[:50]!r}.{hint}")
        if isinstance(params, QueryDict) and len(set(params.getlist(name))) > 1:
            raise Refused(f"{name} is given more than once. It takes one value.")


def whole_number(
    request: HttpRequest, param: str, default: int, *, least: int = 0, most: int = MAX_BIGINT
) -> int:
    text = request.GET.get(param)
    if not text:
        return default
    if (number := as_bigint(text)) is not None and least <= number <= most:
        return number
    raise Refused(f"{param} should be a whole number from {least} to {most}.")
