import json
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp_messages

from annotation.models import Item
from ingestion.push import otlp
from ingestion.push.models import WaitingSpans
from ingestion.push.waiting import SMALL_TRACE, release_quiet_traces
from ingestion.spans.assembly import assemble
from tenancy.errors import Refused

TRACE, ROOT = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"
PROTOBUF = "application/x-protobuf"


@pytest.fixture
def api(person):
    return person("ingest").api


def pairs(attributes):
    def value(plain):
        return (
            {"intValue": str(plain)}
            if isinstance(plain, int)
            else {"stringValue": plain if isinstance(plain, str) else json.dumps(plain)}
        )

    return [{"key": key, "value": value(plain)} for key, plain in attributes.items()]


def span(number, attributes=None, **fields):
    times = {
        "startTimeUnixNano": str(10**18 + number * 10**9),
        "endTimeUnixNano": 10**18 + (number + 1) * 10**9,
    }
    ids = {"spanId": f"{number:016x}", "parentSpanId": ROOT} if number else {"spanId": ROOT}
    return {
        "traceId": TRACE,
        **ids,
        "name": f"span-{number}",
        **times,
        "attributes": pairs(attributes or {}),
        **fields,
    }


def export(*spans):
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": pairs({"service.name": "shop"})},
                "scopeSpans": [{"spans": list(spans)}],
            }
        ]
    }


def told(data):
    return [
        (
            message["role"],
            message["content"],
            *(call["function"]["name"] for call in message.get("tool_calls", ())),
        )
        for message in data["messages"]
    ]


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


ASKED = text("user", "Weather in Paris?")
CALLED = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": {"city": "Paris"}}],
}
RETURNED = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "rainy"}]}
STORY = [
    ("user", "Weather in Paris?"),
    ("assistant", None, "weather"),
    ("tool", "rainy"),
    ("assistant", "Take an umbrella."),
]
OPENAI_CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "c1", "function": {"name": "weather", "arguments": '{"city":"Paris"}'}}],
}
OPENAI_ASKED = {"role": "user", "content": "Weather in Paris?"}


def flat(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value} if value else {}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, child in children for key, leaf in flat(f"{prefix}.{name}", child).items()}


def openinference(messages):
    return [
        {"message": {**m, "tool_calls": [{"tool_call": call} for call in m.get("tool_calls", ())]}}
        for m in messages
    ]


HISTORY = [OPENAI_ASKED, OPENAI_CALL, {"role": "tool", "tool_call_id": "c1", "content": "rainy"}]
ANSWER = {"role": "assistant", "content": "Take an umbrella."}
CONVENTIONS = {
    "genai": [
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [ASKED],
            "gen_ai.output.messages": [CALLED],
        },
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather", "gen_ai.tool.call.id": "c1"},
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [ASKED, CALLED, RETURNED],
            "gen_ai.output.messages": [text("assistant", "Take an umbrella.")],
        },
    ],
    "openinference": [
        {
            "openinference.span.kind": "LLM",
            **flat("llm.input_messages", openinference([OPENAI_ASKED])),
            **flat("llm.output_messages", openinference([OPENAI_CALL])),
        },
        {
            "openinference.span.kind": "TOOL",
            "tool.name": "weather",
            "input.value": {"city": "Paris"},
            "output.value": "rainy",
        },
        {
            "openinference.span.kind": "LLM",
            **flat("llm.input_messages", openinference(HISTORY)),
            **flat("llm.output_messages", openinference([ANSWER])),
        },
    ],
    "langfuse": [
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.input": {"messages": [OPENAI_ASKED], "tools": []},
            "langfuse.observation.output": {"choices": [{"message": OPENAI_CALL}]},
        },
        {
            "langfuse.observation.type": "tool",
            "tool.name": "weather",
            "langfuse.observation.input": {"args": [], "kwargs": {"city": "Paris"}},
            "langfuse.observation.output": '"rainy"',
        },
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.input": HISTORY,
            "langfuse.observation.output": "Take an umbrella.",
        },
    ],
    "openllmetry": [
        {
            **flat("gen_ai.prompt", [OPENAI_ASKED]),
            **flat(
                "gen_ai.completion",
                [{"role": "assistant", "tool_calls": [{"id": "c1", "name": "weather", "arguments": "{}"}]}],
            ),
        },
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "weather",
            "traceloop.entity.output": "rainy",
        },
        {**flat("gen_ai.prompt", HISTORY), **flat("gen_ai.completion", [ANSWER])},
    ],
    "vercel": [
        {
            "ai.model.id": "m",
            "ai.prompt.messages": [OPENAI_ASKED],
            "ai.response.toolCalls": [{"toolCallId": "c1", "toolName": "weather", "input": "{}"}],
        },
        {"ai.toolCall.name": "weather", "ai.toolCall.id": "c1", "ai.toolCall.result": '"rainy"'},
        {
            "ai.model.id": "m",
            "ai.response.text": "Take an umbrella.",
            "ai.prompt.messages": [
                OPENAI_ASKED,
                {
                    "role": "tool",
                    "content": [
                        {
                            "type": "tool-result",
                            "toolCallId": "c1",
                            "output": {"type": "text", "value": "rainy"},
                        }
                    ],
                },
            ],
        },
    ],
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_every_convention_tells_the_same_story(convention):
    spans = [span(number, attributes) for number, attributes in enumerate(CONVENTIONS[convention], 1)]
    data = assemble(TRACE, otlp.read_json(export(*reversed(spans), span(0))).traces[TRACE])
    assert told(data) == STORY
    assert (data["input"], data["output"], data["status"], data["service"]) == (
        "Weather in Paris?",
        "Take an umbrella.",
        "ok",
        "shop",
    )


def test_flattened_messages_are_in_numeric_order_and_events_are_read():
    turns = [{"role": "user", "content": f"Turn {number}"} for number in range(12)]
    events = [{"name": "gen_ai.choice", "attributes": pairs({"message": {"content": "Hello"}})}]
    sent = span(0, dict(sorted(flat("llm.input_messages", openinference(turns)).items())), events=events)
    data = assemble(TRACE, otlp.read_json(export(sent)).traces[TRACE])
    assert [message["content"] for message in data["messages"]] == [
        *(turn["content"] for turn in turns),
        "Hello",
    ]


@pytest.mark.parametrize(
    ("attributes", "fields", "error"),
    [
        ({}, {"status": {"code": 2, "message": "Boom"}}, "Boom"),
        ({}, {"status": {"code": "STATUS_CODE_ERROR"}}, "It failed without a message."),
        ({"error.type": "timeout"}, {}, "timeout"),
        (
            {},
            {
                "events": [
                    {
                        "name": "exception",
                        "attributes": pairs({"exception.type": "KeyError", "exception.message": "id"}),
                    }
                ]
            },
            "KeyError: id",
        ),
        ({"langfuse.observation.level": "ERROR", "langfuse.observation.status_message": "Bad"}, {}, "Bad"),
    ],
)
def test_a_late_failed_span_moves_its_trace_up_at_once(api, payload, priorities, attributes, fields, error):
    api.post("/v1/traces", export(span(0)))
    assert priorities() == {TRACE: 0}
    api.post("/v1/traces", export(span(1, attributes, **fields)))
    assert (priorities(), payload(TRACE)["error"]) == ({TRACE: 100}, error)


def test_spans_wait_for_their_root_and_repeats_count_once(api, payload):
    for number in (1, 2, 1):
        reply = api.post("/v1/traces", export(span(number, traceId=TRACE.upper())))
        assert (reply.status_code, reply.json()) == (200, {})
    release_quiet_traces()
    assert not Item.objects.exists()
    reply = api.post("/api/traces/otel", export(span(0))).json()
    assert (reply["ingested"], reply["trace_ids"]) == (1, [TRACE])
    content = Item.objects.get().content_id
    api.post("/v1/traces", export(span(0), span(2)))
    assert (payload(TRACE)["n_spans"], Item.objects.get().content_id, WaitingSpans.objects.count()) == (
        3,
        content,
        0,
    )


def test_a_trace_whose_root_is_elsewhere_is_released_when_it_goes_quiet(api, payload):
    api.post("/v1/traces", export(span(1, CONVENTIONS["genai"][2])))
    WaitingSpans.objects.update(received_at=timezone.now() - timedelta(seconds=21))
    release_quiet_traces()
    assert (payload(TRACE)["complete"], told(payload(TRACE))) == (False, STORY)
    api.post("/v1/traces", export(span(0)))
    assert (payload(TRACE)["complete"], told(payload(TRACE))) == (True, STORY)


def test_late_spans_of_a_large_trace_join_it_together_unless_one_failed(api, payload):
    api.post("/v1/traces", export(*map(span, range(SMALL_TRACE + 1))))
    for number in (1000, 1001):
        api.post("/v1/traces", export(span(number)))
    assert (payload(TRACE)["n_spans"], WaitingSpans.objects.count()) == (SMALL_TRACE + 1, 2)
    api.post("/v1/traces", export(span(1002, status={"code": 2})))
    assert (payload(TRACE)["n_spans"], payload(TRACE)["status"]) == (SMALL_TRACE + 4, "error")
    api.post("/v1/traces", export(span(1003)))
    WaitingSpans.objects.update(received_at=timezone.now() - timedelta(seconds=21))
    release_quiet_traces()
    assert (payload(TRACE)["n_spans"], payload(TRACE)["complete"]) == (SMALL_TRACE + 5, True)


def test_feedback_sent_by_webhook_survives_later_spans(api, priorities, payload):
    api.post("/api/traces/webhook", {"id": TRACE, "feedback": "thumbs_down"})
    api.post("/v1/traces", export(span(0, CONVENTIONS["genai"][2])))
    assert (priorities(), told(payload(TRACE))) == ({TRACE: 80}, STORY)


def test_a_span_without_ids_is_a_partial_success(api):
    reply = api.post("/v1/traces", export(span(0), span(1, traceId="0" * 32))).json()
    assert (reply["partialSuccess"]["rejectedSpans"], Item.objects.count()) == (1, 1)


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"attributes": [{"key": "n", "value": {"intValue": "12 ms"}}]}, {"n": "12 ms"}),
        ({"attributes": [{"key": "n", "value": {"intValue": 1.5}}]}, {"n": 1.5}),
        ({"attributes": [{"key": "n", "value": "bare"}, 7, {"key": None}]}, {"n": "bare"}),
        ({"attributes": [{"key": "n", "value": {"arrayValue": [{"intValue": 1}]}}]}, {"n": [1]}),
        ({"attributes": [{"key": "n", "value": {"kvlistValue": {"values": 3}}}]}, {"n": {}}),
        ({"attributes": {"n": 1}}, {"n": 1}),
        ({"attributes": pairs({"n": 1}), "startTimeUnixNano": "noon", "events": 3, "name": 5}, {"n": 1}),
    ],
)
def test_a_malformed_attribute_or_field_costs_no_span(fields, kept):
    read = otlp.read_json(export(span(0), span(1) | fields, span(0, traceId="01" * 16)))
    assert ([len(spans) for spans in read.traces.values()], read.rejected_spans) == ([2, 1], 0)
    assert read.traces[TRACE][1].attributes == kept
    assert "malformed" in read.problem


def test_the_reply_says_what_was_malformed(api, payload):
    odd = span(1, status={"code": 2, "message": {"why": "slow"}}, startTimeUnixNano="noon")
    reply = api.post("/v1/traces", export(span(0), odd, "span")).json()["partialSuccess"]
    assert reply["rejectedSpans"] == 1 and "startTimeUnixNano" in reply["errorMessage"]
    assert (payload(TRACE)["n_spans"], payload(TRACE)["error"]) == (2, '{"why": "slow"}')


def test_protobuf_with_bad_utf8_or_a_deep_attribute_costs_no_span(api, payload):
    request = otlp_messages.ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    spans.add(trace_id=b"\x03" * 16, span_id=b"\x02" * 8, status={"code": 2, "message": "Boom"})
    sent = spans.add(trace_id=b"\x01" * 16, span_id=b"\x02" * 8, name="cut ??")
    sent.attributes.add(key="output.value", value={"string_value": "caf??"})
    deep = sent.attributes.add(key="deep").value
    for _ in range(60):
        deep = deep.array_value.values.add()
    body = request.SerializeToString().replace(b"??", b"\xf0\x9f")
    reply = api.post("/v1/traces", body, content_type=PROTOBUF)
    partial = otlp_messages.ExportTraceServiceResponse.FromString(reply.content).partial_success
    assert (reply.status_code, partial.rejected_spans) == (200, 0) and "malformed" in partial.error_message
    assert (payload("01" * 16)["name"], payload("01" * 16)["output"]) == ("cut \ufffd", "caf\ufffd")
    assert payload("03" * 16)["error"] == "Boom"


def test_hard_text_and_numbers_in_both_encodings(api, payload):
    arguments = '{"n": 18446744073709551617, "cut": "\\ud83d", "x": NaN}'
    attributes = {
        "gen_ai.tool.name": "a\x00b",
        "gen_ai.tool.call.arguments": arguments,
        "big": 9007199254740993,
    }
    in_json = span(0, attributes)
    in_json["attributes"].append({"key": "score", "value": {"doubleValue": "NaN"}})
    request = otlp_messages.ExportTraceServiceRequest()
    sent = (
        request.resource_spans.add().scope_spans.add().spans.add(trace_id=b"\x01" * 16, span_id=b"\x02" * 8)
    )
    for key, value in (attributes | {"score": float("nan")}).items():
        sent.attributes.add(
            key=key,
            value={{str: "string_value", int: "int_value", float: "double_value"}[type(value)]: value},
        )
    api.post("/v1/traces", export(in_json))
    reply = api.post("/v1/traces", request.SerializeToString(), content_type=PROTOBUF)
    assert (reply.status_code, reply["Content-Type"], reply.content) == (200, PROTOBUF, b"")
    for name in (TRACE, "01" * 16):
        [stored] = payload(name)["spans"]
        assert (stored["name"], stored["attributes"]["big"], stored["attributes"]["score"]) == (
            "a\ufffdb",
            9007199254740993,
            None,
        )
        assert stored["input"] == {"n": 18446744073709551617, "cut": "\ufffd", "x": None}


def test_failures_are_a_status_in_the_requests_encoding(api):
    from google.rpc.status_pb2 import Status

    assert (
        api.post("/v1/traces", b"", CONTENT_TYPE=PROTOBUF).status_code
        == api.post("/v1/traces", {}).status_code
        == 200
    )
    reply = api.post("/v1/traces", b"\xff\xff", content_type=PROTOBUF)
    status = Status.FromString(reply.content)
    assert (reply.status_code, status.code) == (400, 3) and "not an OTLP trace export" in status.message
    reply = api.post("/v1/traces", {"resourceSpans": [{"scopeSpans": 7}]})
    assert (reply.status_code, reply.json()["code"]) == (400, 3) and "scopeSpans" in reply.json()["message"]


def test_the_real_exporter_sends_an_agent_run_that_reads_as_one_trace(
    live_server, tab, log_in, person, project, payload
):
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    exporter = OTLPSpanExporter(
        f"{live_server.url}/v1/traces",
        headers={"x-api-key": person("ingest").key},
        compression=Compression.Gzip,
    )
    provider = TracerProvider()
    # A request for each span, the root last.
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("agent")
    with tracer.start_as_current_span(
        "invoke_agent travel", attributes={"gen_ai.operation.name": "invoke_agent"}
    ):
        with (
            pytest.raises(TimeoutError),
            tracer.start_as_current_span("execute_tool", attributes={"gen_ai.tool.name": "load_profile"}),
        ):
            raise TimeoutError("the profile service is slow")
        for attributes in CONVENTIONS["genai"]:
            tracer.start_span(
                "step",
                attributes={k: v if isinstance(v, str) else json.dumps(v) for k, v in attributes.items()},
            ).end()
    provider.shutdown()

    item = Item.objects.get()
    assert told(payload(item.external_id)) == [
        ("assistant", None, "load_profile"),
        ("tool", "TimeoutError: the profile service is slow"),
        *STORY,
    ]
    log_in(tab, person("annotator"))
    tab.goto(project.url("annotate"))
    shown = tab.locator("main").inner_text()
    assert all(
        words in shown
        for words in ("Agent errored", "Weather in Paris?", "load_profile", "rainy", "Take an umbrella.")
    )
    assert "gen_ai" not in shown


KEYS = sorted(
    {key for steps in CONVENTIONS.values() for step in steps for key in step}
    | {
        "llm.input_messages.0",
        "gen_ai.prompt.",
        "gen_ai.system_instructions",
        "gen_ai.usage.input_tokens",
        "tag.tags",
        "message",
    }
)
PARTS = """
role parts content type id tool_calls tool_call tool-result values key value stringValue intValue
arrayValue kvlistValue doubleValue
""".split()  # noqa: SIM905
JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(PARTS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(PARTS), inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=150)
@given(
    st.lists(st.dictionaries(st.sampled_from(KEYS), JUNK, max_size=5), min_size=1, max_size=3),
    JUNK,
    st.binary(max_size=30),
)
def test_any_attributes_or_bytes_give_a_trace_or_a_refusal(attributes, value, noise):
    spans = [
        span(number, each, events=[{"name": "gen_ai.choice", "attributes": pairs(each)}])
        for number, each in enumerate(attributes)
    ]
    assert assemble(TRACE, otlp.read_json(export(*spans)).traces[TRACE])["messages"]
    odd_value = export(span(0) | {"attributes": [{"key": "input.value", "value": value}]})
    odd_fields = export(span(0) | dict.fromkeys(("attributes", "events", "status", "name"), value))
    for sent in (odd_value, odd_fields):
        assert assemble(TRACE, otlp.read_json(sent).traces[TRACE])["n_spans"] == 1
    try:
        otlp.read_protobuf(b"\x0a" + bytes([len(noise)]) + noise)
    except Refused as refusal:
        assert "not an OTLP trace export" in refusal.message
