"""Potato's export routes. Where Potato names files on its disk, these give addresses to download."""

from django.db.models import Count
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import Label, Lane, on_display
from ingestion.exports.writers import FORMATS
from tenancy.api import Body, ProjectAPIView
from tenancy.errors import Refused
from tenancy.roles import Permission

_NAMES = {"jsonl": "JSON Lines", "csv": "CSV", "tsv": "TSV", "parquet": "Parquet"}
_OUTDATED = "Rows in which `outdated` is true were made on an earlier text of their item."


class _Wanted(Body, extra="ignore"):
    format: str


class PotatoExport(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    def post(self, request: Request) -> Response:
        asked = self.body(_Wanted).format.strip().lower()
        format = "jsonl" if asked == "json" else asked
        if format not in _NAMES:
            problem = f"The format {asked[:50]!r} is not supported. Use one of {', '.join(_NAMES)}."
            raise Refused(problem, success=False, errors=[problem])
        url = f"{self.access.project.url('api-export')}?format={format}&layout=potato"
        labels = Label.objects.filter(is_current=True).exclude(lane=Lane.ADJUDICATION)
        return Response(
            {
                "success": True,
                "format": format,
                "files_written": [request.build_absolute_uri(url)],
                "stats": labels.aggregate(
                    num_records=Count("pk"), num_users=Count("annotator", distinct=True)
                ),
                "warnings": [_OUTDATED] if labels.exclude(on_display()).exists() else [],
                "errors": [],
            }
        )


class PotatoFormats(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE}

    def get(self, request: Request) -> Response:
        formats = [
            {
                "format_name": name,
                "description": f"{words}, with a row for each person and item",
                "file_extensions": [f".{FORMATS[name].suffix}"],
            }
            for name, words in _NAMES.items()
        ]
        return Response({"formats": formats})
