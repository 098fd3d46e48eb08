"""Starting an export, for pages, the API and the command alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from django.http import QueryDict
from django.utils import timezone
from pydantic import BaseModel, field_validator

from annotation.filters import active_filters, filter_items, reveals_verdict
from annotation.settings import TaskSettings
from ingestion.exports.layouts import LAYOUTS
from ingestion.exports.records import Selection, record_batches
from ingestion.exports.writers import FORMATS
from tenancy.access import Access
from tenancy.activity import log_activity
from tenancy.blocks import parse


class ExportOptions(BaseModel):
    format: Literal["jsonl", "csv", "excel", "tsv", "parquet"] = "jsonl"
    layout: Literal["items", "labels", "potato"] = "items"
    with_verdicts: bool = True

    @field_validator("format", "layout", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value


OPTIONS = list(ExportOptions.model_fields)


@dataclass(frozen=True)
class Export:
    file_name: str
    content_type: str
    # Nothing is read until this is.
    content: Iterator[bytes]


def start_export(access: Access, params: QueryDict) -> Export:
    """`params` holds the options and the item browser's filters. The operator's member has no primary key."""
    project, is_person = access.project, access.member.pk is not None
    options = parse(ExportOptions, {key: params[key] for key in OPTIONS if params.get(key)})
    layout = LAYOUTS[options.layout](TaskSettings.of(project), options.with_verdicts)
    items = filter_items(access, params, besides=OPTIONS)
    selection = Selection(
        project,
        items,
        access if is_person else None,
        with_verdicts=options.with_verdicts and layout.with_data,
        with_data=layout.with_data,
        chosen_by_verdict=reveals_verdict(access.project, params),
    )
    format = FORMATS[options.format]
    name = f"{project.slug}-{options.layout}-{timezone.now():%Y-%m-%d}.{format.suffix}"
    filters = ", ".join(f"{each.param}={value[:100]}" for each, value in active_filters(params))
    summary = f"Exported {name}" + (f" where {filters}" if filters else "")
    log_activity(project, access.member if is_person else None, "data.exported", summary)
    rows = ([row for record in batch for row in layout.rows(record)] for batch in record_batches(selection))
    return Export(name, format.content_type, format.write(filter(None, rows), layout.columns))
