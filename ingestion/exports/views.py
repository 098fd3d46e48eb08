from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponseBase, QueryDict, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from annotation import extensions
from annotation.filters import active_filters, filter_items
from ingestion.exports.export import OPTIONS, start_export
from ingestion.exports.layouts import LAYOUTS
from ingestion.exports.writers import FORMATS
from tenancy.access import Access
from tenancy.api import ProjectAPIView
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view

# Counting stops here, so that the page is quick however large the project is.
COUNTED = 100_000


def download(access: Access, params: QueryDict) -> StreamingHttpResponse:
    export = start_export(access, params)
    headers = {
        "Content-Disposition": f'attachment; filename="{export.file_name}"',
        "Cache-Control": "no-store",
    }
    return StreamingHttpResponse(export.content, content_type=export.content_type, headers=headers)


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def export_page(request: HttpRequest, access: Access) -> HttpResponseBase:
    if request.method == "POST":
        params = request.GET.copy()
        for name in request.POST.keys() - {"csrfmiddlewaretoken"}:
            params.setlist(name, request.POST.getlist(name))
        return download(access, params)
    chosen = filter_items(access, request.GET, besides=OPTIONS)
    filters = active_filters(request.GET)
    query = urlencode({each.param: value for each, value in filters})
    api_url = request.build_absolute_uri(access.project.url("api-export"))
    context = {
        "filters": filters,
        "query": query,
        "n_items": (n_items := chosen.order_by()[:COUNTED].count()),
        "or_more": n_items == COUNTED,
        "curl": f'curl -OJ -H "X-API-Key: $ASSAY_KEY" "{api_url}?format=jsonl{query and "&"}{query}"',
    }
    return manager_page(request, "ingestion/export.html", context, title="Export")


class ExportCall(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE}

    @extend_schema(
        operation_id="export",
        parameters=[
            OpenApiParameter("format", str, enum=list(FORMATS), default="jsonl"),
            OpenApiParameter("layout", str, enum=list(LAYOUTS), default="items"),
            OpenApiParameter("with_verdicts", bool, default=True),
            *(OpenApiParameter(each.param, str, description=each.label) for each in extensions.item_filters),
        ],
        responses={
            (200, each.content_type.partition(";")[0]): OpenApiTypes.BINARY for each in FORMATS.values()
        },
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """Stream the items that match the filters, with their labels, gold and verdicts."""
        return download(self.access, request.GET)
