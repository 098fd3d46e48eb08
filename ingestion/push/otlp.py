"""OTLP/HTTP's two encodings of an export request, read into spans by trace."""

import base64
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from annotation.traces import as_text
from ingestion.limits import MAX_ROWS_PER_REQUEST
from ingestion.push.conventions import describe
from ingestion.spans.span import FAILED, Span, mapping
from tenancy.errors import Refused, TooLarge
from tenancy.text import clean_text

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR")
_BAD_ID = "Each span needs a traceId and a spanId, in hex and not all zero."
_NAMED_FAULTS = 5


@dataclass
class Export:
    traces: defaultdict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    rejected_spans: int = 0
    # Attributes and fields. Exporters do not retry a 400, so none of these may cost a span.
    malformed: set[str] = field(default_factory=set)

    @property
    def problem(self) -> str:
        """What to tell the sender, if anything."""
        names = ", ".join(name[:100] for name in sorted(self.malformed)[:_NAMED_FAULTS])
        kept = f"What could be read of these malformed parts was kept: {names}." if names else ""
        return f"{_BAD_ID} {kept}".strip() if self.rejected_spans else kept


# The JSON encoding, under the names of the protobuf classes, so that one walk reads both.
class _Message(msgspec.Struct, rename="camel"):
    pass


class _Attributed(_Message):
    attributes: Any = None


class _Event(_Attributed):
    name: str | None = None


class _Status(_Message):
    code: int | str | None = None
    message: Any = None


class _Span(_Event):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    events: list[_Event] | None = None
    status: _Status | None = None


class _ScopeSpans(_Message):
    spans: list[Any] | None = None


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
        request = msgspec.convert(document, _Request)
    except msgspec.ValidationError as error:
        raise Refused(f"This is not an OTLP trace export: {error}.") from None
    return _read(request, Export(), _json_attributes, _json_span)


def read_protobuf(body: bytes) -> Export:
    from google.protobuf.message import DecodeError

    from ingestion.push import otlp_protobuf

    with suppress(DecodeError):
        return _read(otlp_protobuf.parse(body), Export(), otlp_protobuf.attributes)
    try:
        request = otlp_protobuf.parse_leniently(body)
    except DecodeError:
        raise Refused(
            "This is not an OTLP trace export in protobuf. For JSON, send Content-Type: application/json."
        ) from None
    export = Export(malformed={"text that is not UTF-8, or an attribute nested too deeply"})
    return _read(request, export, otlp_protobuf.lenient_attributes)


def protobuf_reply(rejected_spans: int, message: str) -> bytes:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    reply = ExportTraceServiceResponse()
    if message:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = rejected_spans, message
    return reply.SerializeToString()


def protobuf_status(code: int, message: str) -> bytes:
    """A google.rpc.Status. On the wire it is this message: a number, then a text."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    return ExportTracePartialSuccess(rejected_spans=code, error_message=message).SerializeToString()


def _read(
    request: Any,
    export: Export,
    read_attributes: Callable[[Any, set[str]], dict[str, Any]],
    read_span: Callable[[Any, set[str]], Any] = lambda sent, _: sent,
) -> Export:
    def attributes(holder: Any) -> dict[str, Any]:
        return read_attributes(holder.attributes, export.malformed) if holder and holder.attributes else {}

    groups = [
        (group, scope.spans or ())
        for group in request.resource_spans or ()
        for scope in group.scope_spans or ()
    ]
    if sum(len(spans) for _, spans in groups) > MAX_ROWS_PER_REQUEST:
        raise TooLarge(f"A request may hold at most {MAX_ROWS_PER_REQUEST:,} spans.")
    described, resource = None, {}
    for group, spans in groups:
        if group is not described:
            described, resource = group, attributes(group.resource)
        for raw in spans:
            sent = read_span(raw, export.malformed)
            trace_id, span_id = _hex(sent.trace_id, 16), _hex(sent.span_id, 8)
            if not trace_id or not span_id:
                export.rejected_spans += 1
                continue
            parent_id = _hex(sent.parent_span_id, 8)
            span = Span(span_id, parent_id, not parent_id, _text(sent.name))
            span.start, span.end = _time(sent.start_time_unix_nano), _time(sent.end_time_unix_nano)
            if sent.status and sent.status.code in _ERROR_CODES:
                span.error = _text(sent.status.message) or FAILED
            events = [(_text(event.name), attributes(event)) for event in sent.events or ()]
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


def _text(sent: Any) -> str:
    return clean_text(sent.decode(errors="replace") if isinstance(sent, bytes) else as_text(sent))


def _json_span(sent: Any, malformed: set[str]) -> _Span:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(sent, _Span, strict=False)
    readable = {}
    for key, value in mapping(sent).items():
        try:
            msgspec.convert({key: value}, _Span, strict=False)
            readable[key] = value
        except msgspec.ValidationError:
            malformed.add(key)
    return msgspec.convert(readable, _Span, strict=False)


def _json_attributes(pairs: Any, malformed: set[str]) -> dict[str, Any]:
    if not isinstance(pairs, list):
        malformed.add("attributes")
        return dict(mapping(pairs))
    attributes = {}
    for pair in pairs:
        if type(pair) is dict and type(key := pair.get("key", "")) is str:
            attributes[key] = _json_value(pair.get("value"), key, malformed)
        else:
            malformed.add("attributes")
    return attributes


def _json_value(value: Any, key: str, malformed: set[str]) -> Any:
    """What does not fit its type is kept as it was sent."""
    if type(value) is not dict:
        if value is not None:
            malformed.add(key)
        return value
    for kind, held in value.items():
        match kind:
            case _ if held is None:
                continue
            case "stringValue" | "boolValue" | "bytesValue":
                return held
            case "intValue" | "doubleValue":
                try:
                    number = msgspec.convert(held, int if kind == "intValue" else float, strict=False)
                except msgspec.ValidationError:
                    malformed.add(key)
                    return held
                return number if kind == "intValue" or math.isfinite(number) else None
            case "arrayValue" | "kvlistValue":
                values = (held.get("values") or []) if type(held) is dict else held
                if values is held or type(values) is not list:
                    malformed.add(key)
                if kind == "kvlistValue":
                    return _json_attributes(values, malformed)
                return (
                    [_json_value(each, key, malformed) for each in values] if type(values) is list else values
                )
    if any(held is not None for held in value.values()):
        malformed.add(key)
        return value
    return None
