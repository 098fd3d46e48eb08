import gzip
import json
import threading

import psycopg
import pytest
from django.db import OperationalError, connection
from django.test import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from annotation.models import Item
from tenancy.errors import Refused
from tenancy.sections import update_config
from tenancy.sql import fetch
from tests.ingestion.live.web_process import WebProcess

WEBHOOK, LANGSMITH = "/api/traces/webhook", "/api/traces/langsmith"


@pytest.fixture
def api(person):
    client = person("ingest").api
    client.handler = WebProcess()
    return client


def run(name, **fields):
    return {
        "id": name,
        "name": name,
        "run_type": "chain",
        "inputs": {"input": f"Ask {name}"},
        "outputs": {"output": "Done"},
        **fields,
    }


def test_one_trace_answers_as_potato_does_and_keeps_every_key(api, payload):
    trace = {
        "id": "a/1",
        "task_description": "Book a flight",
        "steps": [{"action_type": "click", "extra": 1}],
        "metadata": {"k": 1},
    }
    reply = api.post(WEBHOOK, trace).json()
    assert (reply["status"], reply["trace_id"], reply["steps"], reply["created"]) == ("accepted", "a/1", 1, 1)
    assert payload("a/1") == trace | {"text": "Book a flight"}


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        lambda rows: json.dumps({"traces": rows}),
        lambda rows: json.dumps({"traces": rows, "sent_by": "app"}),
        lambda rows: "\r\n".join(map(json.dumps, rows)),
        lambda rows: gzip.compress(json.dumps(rows).encode()),
    ],
)
def test_many_traces_go_in_and_the_bad_ones_are_listed(api, wrap):
    reply = api.post(
        f"{WEBHOOK}/",
        wrap(
            [{"id": 1, "input": "a"}, 7, {"id": [], "input": "b"}, run("r"), {"trace_id": "t", "input": "c"}]
        ),
    ).json()
    assert (reply["trace_ids"], [rejection["row"] for rejection in reply["rejected"]]) == (
        ["1", "r", "t"],
        [2, 3],
    )
    assert Item.objects.count() == 3


def test_a_resend_merges_and_a_retry_without_an_id_adds_nothing(api, payload, priorities):
    api.post(WEBHOOK, {"id": "t", "input": "Hi", "output": "Hello"})
    assert api.post(WEBHOOK, {"id": "t", "feedback": "thumbs_down"}).json()["updated"] == 1
    assert (payload("t")["output"], priorities()) == ("Hello", {"t": 80})
    first, again = (api.post(WEBHOOK, {"input": "No id"}).json() for _ in range(2))
    assert (again["trace_id"], again["unchanged"]) == (first["trace_id"], 1)


@pytest.mark.parametrize(
    ("trace", "failed"),
    [
        ({"error": "Timeout"}, True),
        ({"status": "success", "steps": [{"action": "pay", "status": "failed"}]}, True),
        (
            {
                "messages": [
                    {
                        "role": "user",
                        "content": [{"type": "tool_result", "tool_use_id": "1", "is_error": True}],
                    }
                ]
            },
            True,
        ),
        ({"messages": [{"role": "tool", "content": "Error: no such order"}]}, True),
        ({"spans": [{"name": "a", "children": [{"level": "ERROR"}]}]}, True),
        ({"status": "ok", "messages": [{"role": "tool", "content": "Error: no such order"}]}, False),
        ({"error": None, "messages": [{"role": "user", "content": "Error: my build failed"}]}, False),
        (run("t", child_runs=[run("tool", run_type="tool", outputs=None, error="ValueError: no")]), True),
        ({"runs": [run("t"), run("step", status="error")]}, True),
        (run("t", error=None, status="success"), False),
    ],
)
def test_an_error_anywhere_sets_the_status(api, priorities, trace, failed):
    api.post(WEBHOOK, trace if "runs" in trace else {"id": "t", **trace})
    assert priorities() == {"t": 100 if failed else 0}


def test_one_unreadable_run_costs_an_envelope_no_other(api, priorities):
    runs = [run("a"), None, run("b", trace_id=["b"]), run("c")]
    reply = api.post(WEBHOOK, {"rule_id": "r", "runs": runs}).json()
    assert sorted(priorities()) == ["a", "c"]
    assert [each["reason"][:6] for each in reply["rejected"]] == ["Run 2:", "Run 3:"]


def test_a_resend_without_the_error_restores_the_senders_status(api, payload):
    api.post(WEBHOOK, {"id": "t", "status": "success", "steps": [{"error": "No"}]})
    api.post(WEBHOOK, {"id": "t", "score": 1})
    assert (payload("t")["status"], payload("t")["reported_status"]) == ("error", "success")
    api.post(WEBHOOK, {"id": "t", "steps": [{"observation": "Yes"}]})
    assert payload("t")["status"] == "success" and "reported_status" not in payload("t")


def test_langsmiths_webhook_gives_a_trace_for_each_root_with_its_feedback(api, payload, priorities):
    human = {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "schema", "messages", "HumanMessage"],
        "kwargs": {"content": "Ask a"},
    }
    answer = {**human, "id": ["langchain", "AIMessage"], "kwargs": {"content": "Done", "type": "ai"}}
    model = run(
        "m",
        run_type="llm",
        trace_id="a",
        parent_run_id="a",
        inputs={"messages": [[human]]},
        outputs={"generations": [[{"text": "Done", "message": answer}]]},
    )
    roots = [
        run(
            "a",
            trace_id="a",
            start_time="2026-03-01T10:00:00.000",
            end_time="2026-03-01T10:00:02Z",
            session_id="the-project",
        ),
        run("b", trace_id="b", feedback_stats={"user_score": {"n": 1, "avg": 0.0, "values": {}}}),
    ]
    assert api.post(LANGSMITH, {"rule_id": "r", "runs": roots}).json()["trace_ids"] == ["a", "b"]
    api.post(LANGSMITH, {"rule_id": "r", "runs": [model]})
    assert priorities() == {"a": 0, "b": 80}
    assert payload("a")["messages"] == [
        {"role": "user", "content": "Ask a"},
        {"role": "assistant", "content": "Done"},
    ]
    assert (payload("a")["n_spans"], payload("a")["duration_ms"], "session_id" in payload("a")) == (
        2,
        2000,
        False,
    )
    assert api.post(LANGSMITH, {"rule_id": "r", "runs": []}).json()["ingested"] == 0


def test_runs_in_an_array_make_one_trace_in_any_order(api, payload):
    runs = [run("c", parent_run_id="b"), run("a"), run("b", parent_run_id="a"), run("d", parent_run_id="c")]
    reply = api.post(LANGSMITH, [*runs, run("other")]).json()
    assert (reply["trace_ids"], reply["steps"], reply["created"]) == (["a", "other"], 4, 2)
    assert payload("a")["n_spans"] == 4


def test_feedback_on_a_later_run_keeps_the_thumbs_down(api, priorities):
    api.post(LANGSMITH, run("a", feedback_stats={"user_score": {"avg": 0}}))
    api.post(LANGSMITH, run("b", parent_run_id="a", feedback_stats={"relevance": {"avg": 1}}))
    assert priorities() == {"a": 80}
    api.post(LANGSMITH, run("a", feedback_stats={"user_score": {"avg": 1}}))
    assert priorities() == {"a": 0}


@pytest.mark.parametrize("body", [{}, {"id": "t", "input": "Hi"}])
def test_what_is_not_a_run_makes_no_blank_item(api, body):
    assert "not a LangSmith run" in api.post(LANGSMITH, body).json()["error"]
    assert not Item.objects.exists()


@pytest.mark.parametrize("key", ["scope_spans", "instrumentationLibrarySpans", "spans"])
def test_misplaced_spans_are_refused_and_not_dropped(api, key):
    spans = [{"traceId": "a" * 32, "spanId": "b" * 16}]
    reply = api.post("/v1/traces", {"resourceSpans": [{key: [{"spans": spans}]}]})
    assert reply.status_code == 400 and "scopeSpans[].spans" in reply.json()["error"]


def test_a_display_written_for_potato_still_has_something_to_show(api, configure, person, project):
    configure(instance_display={"fields": [{"key": "text"}, {"key": "conversation", "type": "dialogue"}]})
    api.post(WEBHOOK, run("t"))
    served = person("annotator").api.post(project.url("api-queue-next"), {}).json()["item"]
    assert "Ask t" in str(served) and "Done" in str(served)


@pytest.mark.parametrize(
    "shape",
    ['{{"id":{id},"output":{value}}}', '{{"id":{id},"run_type":"chain","outputs":{{"output":{value}}}}}'],
)
def test_hard_text_and_numbers(api, payload, priorities, shape):
    values = {
        '"nul"': r'"ab\u0000cd"',
        '"literal"': r'"\\u0000"',
        '"half"': r'"cut \ud83d"',
        '"pair"': r'"\ud83d\ude80"',
        "9007199254740992": '{"k\\u0000":NaN,"v":1e999}',
        "9007199254740993": '{"n":18446744073709551617,"m":1}',
    }
    reply = api.post(
        WEBHOOK, "\n".join(shape.format(id=name, value=value) for name, value in values.items())
    ).json()
    assert reply["created"] == 6 and sorted(notice["rows"] for notice in reply["warnings"]) == [
        [1, 3, 5],
        [5],
    ]
    assert [payload(name)["output"] for name in ("nul", "literal", "half", "pair")] == [
        "ab\ufffdcd",
        "\\u0000",
        "cut \ufffd",
        "🚀",
    ]
    assert "18446744073709551617" in str(payload("9007199254740993")["output"])
    json.dumps(payload("9007199254740992"), allow_nan=False)
    assert api.post(WEBHOOK, '{"id":"nan","score":NaN}').json()["warnings"] and priorities()["nan"] == 0


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("", 400, "empty"),
        ("{}", 400, "empty"),
        ("not json", 400, "not valid JSON"),
        ('"text"', 400, "JSON object"),
        ('{"a":' * 101 + "1" + "}" * 101, 400, "nested"),
        ("[" * 200_000, 400, "nested"),
        ("[" + "1," * 100_000 + "1]", 413, "100,000"),
        (gzip.compress(b" " * 65 * 2**20, 1), 413, "64 MB"),
    ],
    ids=range(8),
)
def test_what_cannot_be_stored_is_refused_with_its_cause(api, person, body, status, named):
    reply = api.post(WEBHOOK, body)
    assert (reply.status_code, Item.objects.count()) == (status, 0) and named in reply.json()["error"]
    assert named in person().api.get("/api/traces/status").json()["stats"]["last_error"]


@pytest.mark.parametrize("route", [WEBHOOK, LANGSMITH, "/v1/traces", "/api/traces/otel"])
def test_keys_rate_and_an_outage(route, api, person, project):
    body = {"resourceSpans": []} if "v1" in route or "otel" in route else run("t")
    anonymous = Client().post(route, body, content_type="application/json")
    assert (anonymous.status_code, anonymous.json()["error"]) == (401, "Unauthorized")
    assert person("annotator").api.post(route, body).status_code == 403

    def fail(*arguments):
        raise OperationalError("The server closed the connection")

    with connection.execute_wrapper(fail):
        down = api.post(route, body)
    assert (down.status_code, down["Retry-After"]) == (503, "5")
    project.organisation.max_requests_per_minute = 0
    project.organisation.save()
    assert "Retry-After" in api.post(route, body)


def test_the_project_files_key_works_until_it_is_replaced(configure, project, person):
    def send(key):
        return (
            Client(headers={"Authorization": f"Bearer {key}"})
            .post(WEBHOOK, {"id": 1}, content_type="application/json")
            .status_code
        )

    for _ in range(2):
        assert "easy to guess" in configure(trace_ingestion={"api_key": "short"})[0]
    assert send("short") == 200 and "short" not in json.dumps(project.config)
    configure(trace_ingestion={"api_key": "k" * 32})
    assert (send("short"), send("k" * 32)) == (401, 200)
    with pytest.raises(Refused, match="easy to guess"):
        update_config(project, {"trace_ingestion": {"api_key": "secret"}}, actor=person().member)
    configure(trace_ingestion={"enabled": False})
    assert send("k" * 32) == 409


def test_senders_of_one_trace_at_once_lose_no_span(transactional_db, person, payload):
    sender = person("ingest")
    key = sender.key

    def send(number):
        client = Client(headers={"X-API-Key": key})
        for step in range(4):
            client.post(
                WEBHOOK,
                run(f"s{number}-{step}", trace_id="t", parent_run_id="t"),
                content_type="application/json",
            )
        connection.close()

    threads = [threading.Thread(target=send, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert payload("t")["n_spans"] == 16


WORDS = """
id runs run_type inputs outputs child_runs parent_run_id trace_id messages role content parts type
tool_calls function name error status steps spans n_spans start_time end_time latency feedback_stats avg
values extra metadata tags lc kwargs args llm tool traces
""".split()  # noqa: SIM905
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from([*WORDS, "0001-01-01T00:00+10:00", "9999-12-31T23:59", "\x00"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=5),
    max_leaves=20,
)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.dictionaries(st.sampled_from(WORDS), VALUES, max_size=6), st.sampled_from([WEBHOOK, LANGSMITH]))
def test_no_body_causes_a_server_error(api, body, route):
    assert api.post(route, body).status_code in (200, 400)


@pytest.mark.parametrize(
    "field",
    [{"runs": []}, {"runs": [1, 2]}, {"runs": [{"n": 1}]}, {"run_type": "eval"}, {"traces": [{"n": 1}]}],
)
def test_a_plain_trace_may_have_fields_named_as_langsmiths_are(api, payload, field):
    trace = {"input": "Hi", "output": "Hello", **field}
    name = api.post(WEBHOOK, trace).json()["trace_id"]
    assert payload(name) == trace | {"id": name}


def test_a_dropped_connection_is_replaced_and_a_server_that_is_gone_gives_503(
    transactional_db, api, monkeypatch, tmp_path
):
    def drop_connection():
        with pytest.raises(psycopg.OperationalError):
            connection.connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    drop_connection()
    assert api.post(WEBHOOK, {"id": "a"}).json()["created"] == 1
    drop_connection()
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict, "HOST", str(tmp_path))
        assert api.post(WEBHOOK, {"id": "b"}).status_code == 503
    assert api.post(WEBHOOK, {"id": "b"}).json()["created"] == 1


def test_only_the_hot_statements_are_prepared_and_no_payload_is_remembered(api):
    api.post(WEBHOOK, {"id": "single"})
    api.post(WEBHOOK, [{"id": number, "input": "a large payload"} for number in range(100)])
    statements = [text for (text,) in fetch("SELECT statement FROM pg_prepared_statements")]
    assert any("annotation_content" in text for text in statements)
    assert "a large payload" not in repr(vars(connection.connection._prepared))
