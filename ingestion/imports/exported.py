"""A row of Assay's own export, on its way into another project."""

from typing import Any

from annotation.models import Lane
from ingestion.rows import Row

Fields = dict[str, Any]

LEFT_OUT = "Adjudications, and labels and verdicts made on an earlier text of the item, were left out."
_SHAPE = {"data": dict, "labels": list, "verdicts": list, "gold": dict, "earlier_labels": list}


def is_exported(data: Fields) -> bool:
    return "earlier_labels" in data and all(isinstance(data.get(key), kind) for key, kind in _SHAPE.items())


def unpack(row: Row) -> tuple[Fields, list[Fields], list[Fields], bool]:
    """The payload, labels and verdicts, and whether that is all of them."""
    record = row.data

    def on_this_text(key: str) -> list[Fields]:
        found = (each for each in record[key] if isinstance(each, dict))
        return [
            each for each in found if not each.get("outdated", each.get("revision") != record.get("revision"))
        ]

    labels = [
        _only(label, "annotator", "answers", "note", "seconds", "created_at")
        | {"saw_verdict": not label.get("blind")}
        for label in on_this_text("labels")
        if label.get("lane") != Lane.ADJUDICATION
    ]
    verdicts = [
        _only(verdict, "scheme", "samples", "confidence", "reasoning")
        | {"judge": f"{verdict.get('judge')} ({verdict.get('version')})"}
        # A scheme's first judge becomes current.
        for verdict in sorted(on_this_text("verdicts"), key=lambda verdict: not verdict.get("current"))
    ]
    whole = len(labels) + len(verdicts) == len(record["labels"]) + len(record["verdicts"])
    return record["data"], labels, verdicts, whole


def _only(fields: Fields, *keys: str) -> Fields:
    return {key: fields[key] for key in keys if fields.get(key) is not None}
