import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.traces import Kind, final_answer, read_trace


def outline(trace):
    return [(step.kind.value, step.name, step.text) for step in read_trace(trace)]


def call(name, arguments="{}", call_id=None):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


ONE_EXCHANGE = [
    ("user", "", "Weather?"),
    ("thought", "", "Look it up."),
    ("call", "forecast", '{"city": "Lima"}'),
    ("result", "forecast", "19 °C"),
    ("assistant", "", "Mild."),
]


@pytest.mark.parametrize(
    "trace",
    [
        pytest.param(
            [
                {"role": "user", "content": "Weather?"},
                {
                    "role": "assistant",
                    "content": None,
                    "reasoning_content": "Look it up.",
                    "tool_calls": [call("forecast", '{"city": "Lima"}', "c1")],
                },
                {"role": "tool", "tool_call_id": "c1", "content": "19 °C"},
                {"role": "assistant", "content": [{"type": "text", "text": "Mild."}]},
            ],
            id="OpenAI chat",
        ),
        pytest.param(
            [
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]},
                {
                    "type": "function_call",
                    "call_id": "c1",
                    "name": "forecast",
                    "arguments": '{"city": "Lima"}',
                },
                {"type": "function_call_output", "call_id": "c1", "output": "19 °C"},
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "Mild."}],
                },
            ],
            id="OpenAI Responses",
        ),
        pytest.param(
            [
                {"role": "user", "content": "Weather?"},
                {
                    "role": "assistant",
                    "content": [
                        {"type": "thinking", "thinking": "Look it up.", "signature": "x"},
                        {"type": "tool_use", "id": "c1", "name": "forecast", "input": {"city": "Lima"}},
                    ],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "19 °C"}],
                },
                {"role": "assistant", "content": "Mild."},
            ],
            id="Anthropic",
        ),
        pytest.param(
            [
                {"role": "user", "content": "Weather?"},
                {
                    "thought": "Look it up.",
                    "action": {"tool": "forecast", "params": {"city": "Lima"}},
                    "observation": "19 °C",
                },
                {"role": "assistant", "content": "Mild."},
            ],
            id="thought, action and observation",
        ),
    ],
)
def test_every_format_gives_the_same_steps(trace):
    steps = read_trace(trace)
    assert outline(trace) == ONE_EXCHANGE
    assert (steps[3].call, final_answer(steps)) == (2, 4)


def test_speakers_and_bare_strings_are_told_apart_by_their_words():
    speakers = ["Agent (Thought)", "Agent (Action)", "Environment", "System", "Error", "Agent (Final Answer)"]
    steps = read_trace([{"speaker": speaker, "text": "x"} for speaker in speakers])
    assert [step.kind for step in steps] == ["thought", "call", "result", "system", "error", "assistant"]
    assert outline(["I need to search.", "search(cats)", "3 hits"]) == [
        ("thought", "", "I need to search."),
        ("call", "search", "cats"),
        ("result", "search", "3 hits"),
    ]


def test_results_find_their_calls_by_id_or_else_in_order():
    def pairs(ids, answered):
        asks = {"role": "assistant", "tool_calls": [call("a", call_id=ids[0]), call("b", call_id=ids[1])]}
        results = [{"role": "tool", "tool_call_id": each, "content": "ok"} for each in answered]
        return [step.call for step in read_trace([asks, *results])[2:]]

    assert pairs(["1", "2"], ["2", "1"]) == [1, 0]
    assert pairs([None, None], [None, None]) == [0, 1]
    assert pairs(["1", "2"], ["other"]) == [None]


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ({"content": "Error: no such flight"}, True),
        ({"content": "ValueError: bad date"}, True),
        ({"content": '{"error": "timeout"}'}, True),
        ({"content": "nope", "is_error": True}, True),
        ({"content": "nope", "status": "error"}, True),
        ({"content": '{"error": null, "rows": 3}'}, False),
        ({"content": "Error rate is 2%"}, False),
        ({"content": "No error was found"}, False),
    ],
)
def test_a_failed_result_is_marked(result, failed):
    assert read_trace([{"role": "tool", **result}])[0].failed is failed


def test_an_unknown_shape_is_kept_whole():
    [step] = read_trace([{"node": "router", "picked": [18446744073709551617]}])
    assert (step.kind, step.text) == (Kind.OTHER, '{"node": "router", "picked": [18446744073709551617]}')


KEYS = """role content type text tool_calls function name arguments id speaker step_type thought action
observation error status output input messages system summary duration_ms tool_use_id"""
WORDS = "user assistant tool text tool_use tool_result function_call reasoning image thinking error"
ANY_SHAPE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS.split()) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
)


@settings(max_examples=150)
@given(st.lists(ANY_SHAPE, max_size=4))
def test_any_json_is_read_and_no_element_vanishes(trace):
    steps = read_trace(trace)
    assert len(steps) >= len(trace)
    assert all(isinstance(step.text, str) and isinstance(step.name, str) for step in steps)
    assert all(steps[step.call].kind is Kind.CALL for step in steps if step.call is not None)
