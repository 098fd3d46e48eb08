"""What Langfuse's rows say, whichever generation of its API sent them."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from annotation.models import MAX_ID_LENGTH
from annotation.traces import as_text
from annotation.traces.steps import first_of
from ingestion.langfuse.client import LangfuseError
from ingestion.spans.scores import ScoreValue
from ingestion.spans.span import FAILED, Span, amount, kind_named, mapping, moment, parsed, present

T = TypeVar("T")
Row = dict[str, Any]

WRITER = "assay"


@dataclass(frozen=True)
class Query:
    since: datetime
    until: datetime
    cursor: str = ""
    page_size: int = 1000
    ended_after: datetime | None = None
    environments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: list[T]
    # Empty on the last page. Any other page may have no rows.
    cursor: str


@dataclass(frozen=True, slots=True)
class Sighting:
    """One row of a list of traces or observations."""

    trace_id: str
    version: int
    started_at: datetime
    environment: str
    tags: list[str]
    name: str


@dataclass(frozen=True, slots=True)
class Score:
    id: str
    trace_id: str
    observation_id: str
    name: str
    value: ScoreValue
    comment: str
    # API, ANNOTATION or EVAL.
    origin: str
    timestamp: datetime
    updated_at: datetime
    # Written by this or another Assay project.
    ours: bool


@dataclass
class Trace:
    spans: list[Span]
    versions: list[int]
    scores: list[Score]


def rows_of(reply: Row, key: str = "data") -> list[Row]:
    if not isinstance(reply.get(key), list):
        raise LangfuseError(f"The reply has no list called {key!r}. Is this Langfuse's address?")
    return [row for row in reply[key] if isinstance(row, dict) and is_id(row.get("id"))]


def is_id(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH


def iso(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def version_of(*facts: Any) -> int:
    return int.from_bytes(hashlib.blake2b(msgspec.json.encode(facts), digest_size=8).digest(), signed=True)


def tags_of(row: Row) -> list[str]:
    return [as_text(tag) for tag in row["tags"]] if isinstance(row.get("tags"), list) else []


def context_of(row: Row, name: Any) -> Row:
    return present(
        {
            "name": name,
            "session_id": row.get("sessionId"),
            "user_id": row.get("userId"),
            "tags": tags_of(row),
            "environment": row.get("environment"),
            "release": row.get("release"),
        }
    )


def content_of(row: Row, key: str) -> Any:
    return None if row.get(key) in ("", "null") else parsed(row.get(key))


def span_of(row: Row) -> Span:
    usage = mapping(row.get("usageDetails")) or mapping(row.get("usage"))
    level, message = as_text(row.get("level")), as_text(row.get("statusMessage"))
    start = moment(row.get("startTime"))
    others = {
        key: row.get(key) for key in ("type", "metadata", "modelParameters", "promptName", "promptVersion")
    }
    return Span(
        id=row["id"],
        parent_id=as_text(row.get("parentObservationId")),
        name=as_text(row.get("name")),
        kind=kind_named(row.get("type")),
        start=start,
        end=start if row.get("type") == "EVENT" else moment(row.get("endTime")),
        input=content_of(row, "input"),
        output=content_of(row, "output"),
        error=(message or FAILED) if level == "ERROR" else "",
        model=as_text(first_of(row, ("model", "providedModelName"))),
        input_tokens=int(amount(usage.get("input"))),
        output_tokens=int(amount(usage.get("output"))),
        cost=amount(row.get("totalCost"), mapping(row.get("costDetails")).get("total")),
        attributes=present({**others, "warning": message or True if level == "WARNING" else None}),
    )


def scores_in(rows: list[Row]) -> list[Score]:
    """Those about a trace or one of its observations. Sessions and experiments have scores too."""
    scores = []
    for row in rows:
        subject = mapping(row.get("subject"))
        kind = subject.get("kind")
        trace_id = subject.get("id") if kind == "trace" else subject.get("traceId") or row.get("traceId")
        value = row.get("value")
        if row.get("dataType") == "BOOLEAN" and value is not None:
            value = bool(value)
        elif row.get("dataType") != "NUMERIC":
            value = row.get("stringValue") or value
        timestamp = moment(row.get("timestamp"))
        if is_id(trace_id) and timestamp and isinstance(value, bool | int | float | str):
            scores.append(
                Score(
                    id=row["id"],
                    trace_id=as_text(trace_id),
                    observation_id=as_text(
                        subject.get("id") if kind == "observation" else row.get("observationId")
                    ),
                    name=as_text(row.get("name")),
                    value=value,
                    comment=as_text(row.get("comment")),
                    origin=as_text(row.get("source")),
                    timestamp=timestamp,
                    updated_at=moment(row.get("updatedAt")) or timestamp,
                    ours=mapping(row.get("metadata")).get("written_by") == WRITER,
                )
            )
    return scores
