import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.items import item_named
from annotation.models import Item
from ingestion.failures import hides_error, with_status
from ingestion.imports.importer import import_path
from ingestion.imports.mapping import FieldMapping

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


def test_batches_and_files_rank_an_error_first_and_keep_the_payload(project, person, configure, tmp_path):
    configure(triage={"enabled": True})
    api, url = person("manager").api, project.url("api-items")
    rows = [{"id": "a", "messages": TOOL_FAILED}, {"id": "fine", "text": "Error: my build failed"}]
    api.post(url, rows)
    (path := tmp_path / "runs.csv").write_text("id,text,status,error\nb,Pay,ok,Timeout\nnone,Pay,ok,None\n")
    import_path(project, path, FieldMapping())

    def ranked_first():
        listed = [each["id"] for each in api.get(url, {"signal": "status=error"}).json()["results"]]
        assert set(listed) == set(Item.objects.filter(priority=100).values_list("external_id", flat=True))
        return listed

    assert ranked_first() == ["a", "b"]
    assert (item_named("a").content.data, item_named("b").content.data["status"]) == (rows[0], "ok")
    assert api.post(url, rows).json()["unchanged"] == 2
    api.post(url, [{"id": "a", "score": 1}, {"id": "b", "error": None}])
    assert ranked_first() == ["a"]
    api.post("/api/traces/webhook", {"id": "a", "messages": TOOL_FAILED[:1]})
    assert ranked_first() == []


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
