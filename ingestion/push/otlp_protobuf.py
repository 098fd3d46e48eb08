"""OTLP in protobuf, whose parser refuses a whole request over one string or one deep attribute."""

import base64
import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tenancy.text import clean_text

_Request = trace_service_pb2.ExportTraceServiceRequest


def parse(body: bytes) -> Any:
    return _Request.FromString(body)


def parse_leniently(body: bytes) -> Any:
    """Its strings are bytes, and its attributes are still to be parsed, each on its own."""
    return _lenient_classes()[_Request.DESCRIPTOR.full_name].FromString(body)


@cache
def _lenient_classes() -> dict[str, Any]:
    def loosen(messages: Iterable[Any]) -> None:
        for message in messages:
            loosen(message.nested_type)
            for field in message.field:
                if field.type == FieldDescriptorProto.TYPE_STRING or field.name == "attributes":
                    field.type = FieldDescriptorProto.TYPE_BYTES
                    field.ClearField("type_name")

    modules = (common_pb2, resource_pb2, trace_pb2, trace_service_pb2)
    files = [FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in modules]
    for file in files:
        loosen(file.message_type)
    return dict(GetMessages(files))


def attributes(pairs: Iterable[Any], malformed: set[str] | None = None) -> dict[str, Any]:
    return {_text(pair.key): _value(pair.value) for pair in pairs}


def lenient_attributes(encoded: Iterable[bytes], malformed: set[str]) -> dict[str, Any]:
    pair_class, pairs = _lenient_classes()[common_pb2.KeyValue.DESCRIPTOR.full_name], []
    for each in encoded:
        with suppress(DecodeError):
            pairs.append(pair_class.FromString(each))
    return attributes(pairs)


def _text(sent: str | bytes) -> str:
    # Protobuf has checked that it is UTF-8, so only a NUL can need cleaning.
    text = sent if isinstance(sent, str) else sent.decode(errors="replace")
    return clean_text(text) if "\0" in text else text


def _value(value: Any) -> Any:
    match kind := value.WhichOneof("value"):
        case "string_value":
            return _text(value.string_value)
        case "array_value":
            return [_value(element) for element in value.array_value.values]
        case "kvlist_value":
            return attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value":
            return value.double_value if math.isfinite(value.double_value) else None
    return getattr(value, kind) if kind else None
