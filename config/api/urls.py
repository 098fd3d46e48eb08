from functools import cache

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe
from django.views.generic import TemplateView
from drf_spectacular.generators import SchemaGenerator

from tenancy.responses import encode_json


@cache
def _description() -> bytes:
    return encode_json(SchemaGenerator().get_schema(public=True))


@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_description(), content_type="application/json")


urlpatterns = [
    path("api/schema/", schema, name="openapi"),
    path("api/docs/", TemplateView.as_view(template_name="config/api.html"), name="openapi-docs"),
]
