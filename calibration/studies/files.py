"""The three files that a study ends in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from django.contrib.staticfiles import finders
from django.http import StreamingHttpResponse
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header

from calibration.studies.answers import WHY_WITHHELD, answers_of, count_withheld, encoded_results
from calibration.studies.models import Study
from calibration.studies.presentation import report_context
from calibration.studies.report.measure import Json
from tenancy.access import Access
from tenancy.errors import Conflict, NotFound

LABELS, REPORT_JSON, REPORT_HTML = "llm_labels.jsonl", "report.json", "report.html"
CONTENT_TYPES = {
    REPORT_HTML: "text/html; charset=utf-8",
    REPORT_JSON: "application/json",
    LABELS: "application/x-ndjson",
}
_STYLES = (
    "assay/tokens.css",
    "assay/layout.css",
    "assay/components.css",
    "assay/charts.css",
    "studies/studies.css",
)


def report_of(study: Study) -> Json:
    if study.report is None:
        raise Conflict(f"{study.name} has no report yet. Its phase is {study.phase}.")
    return study.report


def standalone_report(study: Study) -> str:
    """The report as one page that needs no server, script or font."""
    styles = "\n".join(Path(str(finders.find(name))).read_text(encoding="utf-8") for name in _STYLES)
    return render_to_string("studies/standalone.html", {**report_context(report_of(study)), "styles": styles})


def contents(access: Access | None, study: Study, name: str) -> Iterable[bytes]:
    """No `access` means the operator."""
    if name == REPORT_HTML:
        return [standalone_report(study).encode()]
    if name == REPORT_JSON:
        return [msgspec.json.format(msgspec.json.encode(report_of(study)), indent=2), b"\n"]
    if name != LABELS:
        raise NotFound(f"A study's files are {', '.join(CONTENT_TYPES)}.")
    # A file with rows missing would pass for a whole one.
    if not study.strata:
        raise Conflict("The models have not answered every item yet.")
    if access and count_withheld(access, answers_of(study)):
        raise Conflict(WHY_WITHHELD)
    return _lines(access, study)


def _lines(access: Access | None, study: Study) -> Iterator[bytes]:
    batches = encoded_results(access, study, answers_of(study))
    return (b"".join(row + b"\n" for row in batch) for batch in batches)


def download(access: Access, study: Study, name: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        contents(access, study, name),
        content_type=CONTENT_TYPES[name],
        headers={"Content-Disposition": content_disposition_header(True, name) or ""},
    )
