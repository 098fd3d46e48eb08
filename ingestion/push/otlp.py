"""OTLP/HTTP's two encodings of an export request, read into spans by trace."""

import base64
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from ingestion.limits import MAX_ROWS_PER_REQUEST
from ingestion.push.conventions import describe
from ingestion.spans.span import FAILED, Span
from tenancy.errors import Refused, TooLarge
from tenancy.text import clean_text

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR")
BAD_ID = "Each span needs a traceId and a spanId, in hex and not all zero."


@dataclass
class Export:
    traces: defaultdict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    rejected_spans: int = 0


# The JSON encoding, under the names of the protobuf classes, so that one walk reads both.
class _Message(msgspec.Struct, rename="camel"):
    pass


class _Attribute(_Message):
    key: str = ""
    value: dict[str, Any] | None = None


class _Attributed(_Message):
    attributes: list[_Attribute] | None = None


class _Event(_Attributed):
    name: str | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Event):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    events: list[_Event] | None = None
    status: _Status | None = None


class _ScopeSpans(_Message):
    spans: list[_Span] | None = None


class _ResourceSpans(_Message):
    resource: _Attributed | None = None
    scope_spans: list[_ScopeSpans] | None = None
    # Unknown fields are ignored, but under these names that would lose spans after a 200.
    in_snake_case: Any = msgspec.field(default=None, name="scope_spans")
    instrumentation_library_spans: Any = None
    spans: Any = None

    def __post_init__(self) -> None:
        if not self.scope_spans and (self.in_snake_case or self.instrumentation_library_spans or self.spans):
            raise ValueError("Spans belong in scopeSpans[].spans")


class _Request(_Message):
    resource_spans: list[_ResourceSpans] | None = None


def read_json(document: Any) -> Export:
    if isinstance(document, dict) and document and "resourceSpans" not in document:
        raise Refused("This is not an OTLP trace export: it has no resourceSpans.")
    try:
        return _read(msgspec.convert(document, _Request, strict=False), _json_value)
    except msgspec.ValidationError as error:
        raise Refused(f"This is not an OTLP trace export: {error}.") from None


def read_protobuf(body: bytes) -> Export:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return _read(ExportTraceServiceRequest.FromString(body), _protobuf_value)
    except DecodeError:
        raise Refused(
            "This is not an OTLP trace export in protobuf, or it is nested too deeply. "
            "For JSON, send Content-Type: application/json."
        ) from None


def protobuf_reply(rejected_spans: int, message: str) -> bytes:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    reply = ExportTraceServiceResponse()
    if rejected_spans:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = rejected_spans, message
    return reply.SerializeToString()


def protobuf_status(code: int, message: str) -> bytes:
    """A google.rpc.Status. On the wire it is this message: a number, then a text."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    return ExportTracePartialSuccess(rejected_spans=code, error_message=message).SerializeToString()


def _read(request: Any, value_of: Callable[[Any], Any]) -> Export:
    def attributes(holder: Any) -> dict[str, Any]:
        pairs = holder.attributes or () if holder else ()
        return {clean_text(pair.key): value_of(pair.value) for pair in pairs}

    groups = [
        (group, scope.spans or ())
        for group in request.resource_spans or ()
        for scope in group.scope_spans or ()
    ]
    if sum(len(spans) for _, spans in groups) > MAX_ROWS_PER_REQUEST:
        raise TooLarge(f"A request may hold at most {MAX_ROWS_PER_REQUEST:,} spans.")
    export = Export()
    described, resource = None, {}
    for group, spans in groups:
        if group is not described:
            described, resource = group, attributes(group.resource)
        for sent in spans:
            trace_id, span_id = _hex(sent.trace_id, 16), _hex(sent.span_id, 8)
            if not trace_id or not span_id:
                export.rejected_spans += 1
                continue
            parent_id = _hex(sent.parent_span_id, 8)
            span = Span(span_id, parent_id, not parent_id, clean_text(sent.name or ""))
            span.start, span.end = _time(sent.start_time_unix_nano), _time(sent.end_time_unix_nano)
            if sent.status and sent.status.code in _ERROR_CODES:
                span.error = clean_text(sent.status.message or FAILED)
            events = [(clean_text(event.name or ""), attributes(event)) for event in sent.events or ()]
            describe(span, attributes(sent), events, resource)
            export.traces[trace_id].append(span)
    return export


def _hex(sent: bytes | str | None, size: int) -> str:
    """An id in lower-case hex, or nothing if it is missing or zero."""
    if isinstance(sent, str):
        # Protobuf's general JSON mapping, which some senders use in place of OTLP's, writes base64.
        if len(sent) != 4 * math.ceil(size / 3) or not sent.endswith("="):
            return sent.lower() if sent.strip("0") and len(sent) <= 4 * size else ""
        try:
            sent = base64.b64decode(sent, validate=True)
        except ValueError:
            return ""
    return sent.hex() if sent and any(sent) and len(sent) == size else ""


def _time(nanoseconds: int | None) -> datetime | None:
    return (
        _EPOCH + timedelta(microseconds=nanoseconds // 1000)
        if nanoseconds and 0 < nanoseconds < 2**64
        else None
    )


def _protobuf_value(value: Any) -> Any:
    match kind := value.WhichOneof("value"):
        case "string_value":
            return clean_text(value.string_value)
        case "array_value":
            return [_protobuf_value(element) for element in value.array_value.values]
        case "kvlist_value":
            return {clean_text(pair.key): _protobuf_value(pair.value) for pair in value.kvlist_value.values}
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value":
            return value.double_value if math.isfinite(value.double_value) else None
    return getattr(value, kind) if kind else None


def _json_value(value: Any) -> Any:
    match value:
        case {"stringValue": plain} | {"boolValue": plain} | {"bytesValue": plain}:
            return plain
        case {"intValue": number}:
            return msgspec.convert(number, int | None, strict=False)
        case {"doubleValue": number}:
            number = msgspec.convert(number, float | None, strict=False)
            return number if number is not None and math.isfinite(number) else None
        case {"arrayValue": holder}:
            return [_json_value(element) for element in _values(holder)]
        case {"kvlistValue": holder}:
            pairs = msgspec.convert(_values(holder), list[_Attribute])
            return {pair.key: _json_value(pair.value) for pair in pairs}
    return None


def _values(holder: Any) -> Iterable[Any]:
    return (
        msgspec.convert(holder, dict[str, list[Any] | None] | None, strict=False).get("values") or []
        if holder
        else []
    )
