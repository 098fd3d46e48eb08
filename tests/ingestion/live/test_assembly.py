import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from annotation.traces import read_trace
from ingestion.spans.assembly import MAX_SPANS, assemble
from ingestion.spans.span import Span, SpanKind
from tests.public_data import needs_public_data, rows

START = datetime(2026, 3, 1, tzinfo=UTC)
MODEL, TOOL = SpanKind.MODEL, SpanKind.TOOL


def trace(*children, **root):
    spans = [Span("root", root=True, start=START, **root)]
    for number, fields in enumerate(children, 1):
        spans.append(
            Span(
                **{
                    "id": str(number),
                    "parent_id": "root",
                    "start": START + timedelta(seconds=number),
                    **fields,
                }
            )
        )
    return spans


def contents(spans):
    return [message["content"] for message in assemble("t", spans)["messages"]]


def user(text):
    return {"role": "user", "content": text}


@needs_public_data
def test_real_agent_runs_come_back_from_their_spans_step_for_step():
    def steps(messages):
        return [(step.kind, step.text) for step in read_trace(messages) if step.text]

    for row in rows("agent_airline")[::8]:
        messages, children = row["messages"], []
        last = max(index for index, message in enumerate(messages) if message["role"] == "assistant")
        for index, message in enumerate(messages[: last + 1]):
            if message["role"] == "assistant":
                children.append({"kind": MODEL, "input": messages[:index], "output": message})
            elif message["role"] == "tool":
                call = messages[index - 1]["tool_calls"][0]["function"]
                children.append(
                    {
                        "kind": TOOL,
                        "name": call["name"],
                        "input": json.loads(call["arguments"]),
                        "output": message["content"],
                    }
                )
        spans = trace(*children)
        random.Random(row["id"]).shuffle(spans)
        assert steps(assemble("t", spans)["messages"]) == steps(messages[: last + 1]), row["id"]


def test_a_message_that_is_really_repeated_is_told_twice():
    first = [user("Yes")]
    second = [*first, {"role": "assistant", "content": "Sure?"}, user("Yes")]
    spans = trace(
        {"kind": MODEL, "input": first, "output": "Sure?"},
        {"kind": MODEL, "input": second, "output": "Sure?"},
    )
    assert contents(spans) == ["Yes", "Sure?", "Yes", "Sure?"]


def test_parallel_calls_of_one_tool_get_their_own_results():
    calls = [
        {"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}}
        for city in ("Oslo", "Rome")
    ]
    spans = trace(
        {"kind": MODEL, "input": [user("Weather?")], "output": {"role": "assistant", "content": calls}},
        {"kind": TOOL, "name": "weather", "input": {"city": "Rome"}, "output": "hot"},
        {"kind": TOOL, "name": "weather", "input": {"city": "Oslo"}, "output": "cold"},
    )
    results = [
        (m["tool_call_id"], m["content"]) for m in assemble("t", spans)["messages"] if m["role"] == "tool"
    ]
    assert results == [("Rome", "hot"), ("Oslo", "cold")]


def test_a_model_span_round_another_is_told_once():
    call = {"kind": MODEL, "input": [user("Hi")], "output": "Hello"}
    assert contents(trace(call, call | {"parent_id": "1"})) == ["Hi", "Hello"]


def test_an_exception_that_passes_through_its_parents_is_told_once():
    assert contents(
        trace({"kind": TOOL, "name": "pay", "error": "Declined"}, input="Pay", error="Declined")
    ) == ["Pay", None, "Declined"]


def test_a_failure_in_an_earlier_turn_does_not_mark_this_one():
    history = [user("Find it"), {"role": "tool", "content": "Error: down"}, user("Try again")]
    data = assemble("t", trace({"kind": MODEL, "input": history, "output": "Found"}))
    assert (data["status"], data["input"]) == ("ok", "Try again")


def test_an_evaluators_opinion_is_not_shown():
    judging = {"kind": MODEL, "parent_id": "1", "input": [user("Grade this")], "output": "FAIL"}
    assert contents(
        trace({"kind": SpanKind.EVALUATION, "output": "FAIL"}, judging, input="Hi", output="Hello")
    ) == ["Hi", "Hello"]


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ({"args": ["Hi"], "kwargs": {}}, "Hi"),
        ({"question": "Hi"}, "Hi"),
        ({"question": "Hi", "tier": 2}, '{"question": "Hi", "tier": 2}'),
        ({"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}, "Hi"),
        ({"instructions": "Be brief", "input": [user("Hi")]}, "Hi"),
        ({"messages": [["human", "Hi"]]}, "Hi"),
    ],
)
def test_the_request_is_unwrapped(sent, shown):
    assert assemble("t", trace(input=sent))["input"] == shown


def test_a_deep_trace_past_the_limit_keeps_its_root_and_its_errors():
    chain = [{"parent_id": str(number - 1) if number > 1 else "root"} for number in range(1, MAX_SPANS + 50)]
    data = assemble("t", trace(*chain, {"error": "At the very end"}, output="Done"))
    assert (data["n_spans"], data["spans_omitted"], data["error"], data["output"]) == (
        MAX_SPANS,
        True,
        "At the very end",
        "Done",
    )


def test_spans_whose_parents_form_a_loop_are_still_told():
    assert contents([Span("a", "b", kind=MODEL, output="A"), Span("b", "a", kind=MODEL, output="B")]) == [
        "B",
        "A",
    ]
