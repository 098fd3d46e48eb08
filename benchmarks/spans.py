"""Simulated agent runs as OTLP and LangSmith send them: a root, then model calls and tools in turn."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.harness import trace

_START = 1_790_000_000
# A prompt quotes this many earlier messages.
_HISTORY = 6


def trace_id(number: int) -> str:
    return f"{number + 1:032x}"


def _steps(number: int, spans: int) -> Iterator[tuple[str, Any, Any]]:
    """Each span's kind, input and output."""
    words = [message["content"] for message in trace(number)["messages"]]
    history: list[dict[str, Any]] = [{"role": "user", "content": words[0]}]
    yield "chain", words[0], words[-1]
    for step in range(1, spans):
        arguments = f'{{"page": {(step + 1) // 2}}}'
        if step % 2:
            call = {"id": f"c{step}", "function": {"name": "search", "arguments": arguments}}
            reply = {"role": "assistant", "content": None, "tool_calls": [call]}
            yield "llm", [history[0], *history[1:][-_HISTORY:]], [reply]
        else:
            reply = {"role": "tool", "tool_call_id": f"c{step - 1}", "content": f"{words[step % 7]} {step}"}
            yield "tool", arguments, reply["content"]
        history = [history[0], *history[1:][-_HISTORY:], reply]


def otlp_export(numbers: Iterable[int], spans: int, *, with_content: bool = True) -> dict[str, Any]:
    def span(number: int, step: int, kind: str, asked: Any, given: Any) -> dict[str, Any]:
        attributes = {"openinference.span.kind": kind.upper()}
        if with_content:
            attributes |= {"input.value": asked, "output.value": given, "session.id": f"session-{number}"}
        texts = {
            key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
            for key, value in attributes.items()
        }
        return {
            "traceId": trace_id(number),
            "spanId": f"{step + 1:016x}",
            "parentSpanId": f"{1:016x}" if step else "",
            "name": "search" if kind == "tool" else kind,
            "startTimeUnixNano": (_START + step) * 10**9,
            "endTimeUnixNano": (_START + step + 1) * 10**9,
            "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()],
        }

    sent = [
        span(number, step, *parts) for number in numbers for step, parts in enumerate(_steps(number, spans))
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": sent}]}]}


def as_protobuf(export: dict[str, Any]) -> bytes:
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for span in export["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        spans.add(
            trace_id=bytes.fromhex(span["traceId"]),
            span_id=bytes.fromhex(span["spanId"]),
            parent_span_id=bytes.fromhex(span["parentSpanId"]),
            name=span["name"],
            start_time_unix_nano=span["startTimeUnixNano"],
            end_time_unix_nano=span["endTimeUnixNano"],
            attributes=[
                {"key": pair["key"], "value": {"string_value": pair["value"]["stringValue"]}}
                for pair in span["attributes"]
            ],
        )
    return request.SerializeToString()


def langsmith_runs(numbers: Iterable[int], spans: int) -> dict[str, Any]:
    runs = [
        {
            "id": f"run-{number}-{step}",
            "trace_id": f"run-{number}-0",
            "parent_run_id": f"run-{number}-0" if step else None,
            "name": "search" if kind == "tool" else kind,
            "run_type": kind,
            "start_time": datetime.fromtimestamp(_START + step, UTC),
            "end_time": datetime.fromtimestamp(_START + step + 1, UTC),
            "inputs": {"messages" if kind == "llm" else "input": asked},
            "outputs": {"output": given},
        }
        for number in numbers
        for step, (kind, asked, given) in enumerate(_steps(number, spans))
    ]
    return {"rule_id": "rule", "runs": runs}
