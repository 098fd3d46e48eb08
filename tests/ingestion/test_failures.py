import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingestion.failures import hides_error, with_status

TOOL_FAILED = [{"role": "user", "content": "Hi"}, {"role": "tool", "content": "Error: no such order"}]


@pytest.mark.parametrize(
    ("data", "failed"),
    [
        ({"text": "Error: my build failed", "type": "chat"}, False),
        ({"error": "Timeout"}, True),
        ({"error": " None"}, False),
        ({"error": "N/A", "level": "ERROR"}, True),
        ({"messages": TOOL_FAILED}, True),
        ({"messages": TOOL_FAILED, "status": "ok"}, False),
        ({"messages": [{"role": "error", "content": "No"}], "status": "ok"}, True),
        ({"steps": [{"action": "pay", "status": "failed"}], "status": "ok"}, True),
        ({"error": "Timeout", "status": "Failed"}, False),
        ({"n_spans": 1, "status": "ok", "spans": [{"kind": "evaluation", "error": "No"}]}, False),
    ],
)
def test_the_status_signal_follows_the_payload(data, failed):
    for before in ({"score": 1}, {"score": 1, "status": "error"}):
        assert with_status(data, before) == {"score": 1} | ({"status": "error"} if failed else {})


KEYS = st.sampled_from(["messages", "steps", "content", "role", "type", "status", "children", "level"])
JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "tool", "ok", "ab"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, JUNK, max_size=4))
def test_any_shape_is_read_and_a_failed_step_beside_it_is_found(data):
    assert not hides_error(data)
    assert hides_error(data | {"spans": [data, {"children": [{"is_error": True}]}]})
