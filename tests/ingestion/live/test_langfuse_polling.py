from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.models import Item
from ingestion.langfuse.models import LangfuseSource, RemoteTrace, Scan
from ingestion.langfuse.polling import start_due_polls
from ingestion.langfuse.sources import backfill
from ingestion.langfuse.status import status_of
from jobs.models import Job
from jobs.runner import advance
from tenancy.models import Activity
from tests.fakes.langfuse import FakeLangfuse, Refusal

LISTS = ("/traces", "/v2/observations")


def is_listing(call):
    return call.path in LISTS and "traceId" not in call.get("filter", "") and call.get("limit") != "1"


def is_reading(call):
    return call.path.startswith("/traces/") or "traceId" in call.get("filter", "")


def refuse(status, when, times=1, **headers):
    left = [times]

    def before(call):
        if left[0] and when(call):
            left[0] -= 1
            raise Refusal(status, "No", **headers)

    return before


def step(times=1):
    for _ in range(times):
        job = Job.objects.get(status="running")
        advance(job.pk, job.turn)


def test_a_trace_becomes_a_readable_item_that_links_back(
    langfuse, connect, payload, priorities, ago, person, project
):
    langfuse.add_trace("t1", ago(hours=3), tags=["beta"], userId="u-7", metadata={"plan": "pro"})
    langfuse.add_observation(
        "t1",
        "ask",
        ago(hours=3, seconds=-1),
        type="GENERATION",
        model="gpt-4o",
        usageDetails={"input": 12, "output": 3},
        input=[{"role": "user", "content": "Where is my order?"}],
        output={
            "role": "assistant",
            "tool_calls": [{"id": "c1", "function": {"name": "find_order", "arguments": '{"id": 7}'}}],
        },
    )
    langfuse.add_observation(
        "t1",
        "find_order",
        ago(hours=3, seconds=-2),
        type="TOOL",
        input={"id": 7},
        level="ERROR",
        statusMessage="Timed out",
    )
    connect(langfuse)

    data = payload("t1")
    assert [(message["role"], message["content"]) for message in data["messages"]] == [
        ("user", "Where is my order?"),
        ("assistant", None),
        ("tool", "Timed out"),
        ("assistant", "It ships tomorrow."),
    ]
    assert {
        key: data[key]
        for key in ("status", "tags", "user_id", "environment", "metadata", "model", "input_tokens")
    } == {
        "status": "error",
        "tags": ["beta"],
        "user_id": "u-7",
        "environment": "production",
        "metadata": {"plan": "pro"},
        "model": "gpt-4o",
        "input_tokens": 12,
    }
    assert priorities() == {"t1": 100}
    assert data["langfuse_url"] == f"{langfuse.url}/project/project-1/traces/t1"
    assert data["langfuse_url"] in person().client.get(project.url("item", Item.objects.get().pk)).text


def test_paging_loses_nothing_at_a_shared_instant_through_a_429_and_a_late_trace(
    langfuse, connect, poll, payload, ago
):
    langfuse.page_size, langfuse.empty_pages = 3, True
    for number in range(7):
        langfuse.add_trace(f"t{number}", ago(minutes=5 if number < 5 else number))
    for number in range(4):
        langfuse.add_observation(
            "t2", f"step-{number}", ago(minutes=4, seconds=number), output=f"Step {number}"
        )
    langfuse.before = refuse(
        429,
        lambda call: is_listing(call) and (call.get("cursor") or call.get("page") == "2"),
        Retry_After="0.2",
    )
    source = connect(langfuse)
    langfuse.add_trace("late", ago(minutes=15))
    poll()

    assert sorted(Item.objects.values_list("external_id", flat=True)) == [
        "late",
        *(f"t{n}" for n in range(7)),
    ]
    assert {f"Step {number}" for number in range(4)} <= {
        message["content"] for message in payload("t2")["messages"]
    }
    limited = next(index for index, call in enumerate(langfuse.calls) if call.status == 429)
    refused, retried = langfuse.calls[limited : limited + 2]
    assert retried.query == refused.query and retried.at - refused.at >= 0.2
    source.refresh_from_db()
    assert source.n_traces == 8


def test_the_watermark_moves_only_when_the_window_is_stored(langfuse, configure, drain_jobs, ago):
    langfuse.add_trace("t1", ago(minutes=1))
    langfuse.before = refuse(503, is_reading)
    configure(trace_ingestion={"sources": [langfuse.source()]})
    while not LangfuseSource.objects.get().failures:
        step()
    source = LangfuseSource.objects.get()
    assert (source.stored_until, status_of(source, source.project).health) == (None, "failing")
    assert "503" in source.last_error

    RemoteTrace.objects.update(due_at=timezone.now())
    LangfuseSource.objects.update(not_before=timezone.now())
    drain_jobs()
    source.refresh_from_db()
    assert (Item.objects.count(), source.failures, source.stored_until) == (1, 0, source.planned_until)


def test_a_quiet_poll_reads_no_trace_again(langfuse, connect, poll, ago):
    langfuse.add_trace("t1", ago(minutes=1))
    langfuse.add_observation("t1", "twice", ago(minutes=1), output="first")
    langfuse.add_observation("t1", "twice", ago(minutes=1), output="second")
    connect(langfuse)
    langfuse.calls.clear()
    poll()
    assert not any(map(is_reading, langfuse.calls))
    assert len(langfuse.calls) <= 3


def test_a_late_span_joins_its_trace_and_a_resent_one_replaces_its_twin(
    langfuse, connect, poll, payload, priorities, ago
):
    langfuse.add_trace("t1", ago(minutes=3))
    langfuse.add_observation(
        "t1", "search", ago(minutes=3), output="old", updatedAt="2020-01-01T00:00:00.000Z"
    )
    connect(langfuse)
    langfuse.add_observation("t1", "search", ago(minutes=3), output="new")
    langfuse.add_observation("t1", "notify", ago(minutes=2), level="ERROR")
    poll()
    assert [span.get("output") for span in payload("t1")["spans"] if span["id"] == "search"] == ["new"]
    assert priorities() == {"t1": 100}


def test_a_trace_waits_for_its_root_but_not_for_ever(langfuse, connect, poll, payload, ago):
    for name, start in (("running", ago(minutes=1)), ("abandoned", ago(minutes=10))):
        langfuse.add_trace(name, start, root=False)
        langfuse.add_observation(name, "search", start, output="Found it")
    connect(langfuse)
    assert (Item.objects.get().external_id, payload("abandoned")["complete"]) == ("abandoned", False)
    langfuse.add_root("running", ago(minutes=1), "Find it", "Done")
    poll()
    assert (payload("running")["complete"], payload("running")["output"]) == (True, "Done")


def test_a_long_span_is_found_by_its_end(connect, poll, payload, ago):
    with FakeLangfuse("v4") as server:
        connect(server)
        server.add_trace("slow", ago(hours=5), root=False)
        server.add_root("slow", ago(hours=5), "Research this", "Here is the report", end=ago(seconds=5))
        poll()
    assert payload("slow")["output"] == "Here is the report"


def test_sweeps_and_a_backfill_find_what_came_too_late_for_the_overlap(
    langfuse, connect, poll, priorities, ago
):
    source = connect(langfuse, lookback_hours=24 * 8)
    for name, start in (("hours", ago(hours=5)), ("days", ago(days=5)), ("weeks", ago(days=40))):
        langfuse.add_trace(name, start)
    poll()
    assert priorities() == {}
    source.change(swept_day_at=ago(minutes=61))
    poll()
    assert set(priorities()) == {"hours"}
    source.change(swept_week_at=ago(hours=25))
    poll()
    assert set(priorities()) == {"hours", "days"}

    langfuse.calls.clear()
    backfill(LangfuseSource.objects.get(), ago(days=400), actor=None)
    poll()
    assert set(priorities()) == {"hours", "days", "weeks"}
    assert len(langfuse.calls) < 70


def test_queries_shrink_until_they_are_not_too_heavy(langfuse, connect, ago):
    def too_heavy(call):
        since, until = call.window(
            *(
                ("fromTimestamp", "toTimestamp")
                if call.path == "/traces"
                else ("fromStartTime", "toStartTime")
            )
        )
        rows = sum(since <= trace["timestamp"] < until for trace in langfuse.traces.values())
        if (is_listing(call) and rows > 10) or call.get("filter", "").count('"t-') > 4:
            raise Refusal(422, "Narrow your request")

    for number in range(40):
        langfuse.add_trace(f"t-{number}", ago(minutes=1 + number))
    langfuse.before = too_heavy
    source = connect(langfuse, lookback_hours=1)
    assert (Item.objects.count(), source.last_error) == (40, "")
    assert any(call.status == 422 for call in langfuse.calls)


def test_one_unreadable_trace_holds_up_no_others(langfuse, connect, priorities, ago, monkeypatch):
    monkeypatch.setattr("ingestion.langfuse.polling._LONGEST_BACKOFF", 0)
    for name in ("a", "poison", "z"):
        langfuse.add_trace(name, ago(minutes=1))
    langfuse.before = refuse(500, lambda call: "poison" in call.path + call.get("filter", ""), times=-1)
    source = connect(langfuse)
    assert set(priorities()) == {"a", "z"}
    assert status_of(source, source.project).n_waiting == 1


def test_text_and_numbers_that_postgresql_refuses_are_repaired(langfuse, connect, payload, priorities, ago):
    langfuse.add_trace("nul", ago(minutes=3), output="ab\x00cd", metadata={"k\x00": float("nan")})
    langfuse.add_trace("half/ü", ago(minutes=2), output={"text": "cut \ud83d", "whole": "🚀"})
    langfuse.add_observation(
        "half/ü", "add", ago(minutes=2), type="TOOL", input={"n": 18446744073709551617}, output="ok"
    )
    langfuse.add_score("nul", "quality", float("nan"))
    source = connect(langfuse)
    assert (payload("nul")["output"], payload("nul")["metadata"]) == ("ab\ufffdcd", {"k\ufffd": None})
    assert "cut \ufffd" in payload("half/ü")["output"] and "🚀" in payload("half/ü")["output"]
    assert "18446744073709551617" in str(payload("half/ü")["messages"])
    assert priorities() == {"nul": 0, "half/ü": 0} and source.stored_until


@pytest.mark.parametrize(
    ("settings", "taken"),
    [
        ({"environments": "staging"}, {"b"}),
        ({"tags": ["vip", "beta"]}, {"a", "c"}),
        ({"names": ["billing"], "tags": ["vip"]}, {"c"}),
    ],
)
def test_filters(langfuse, connect, priorities, ago, settings, taken):
    langfuse.add_trace("a", ago(minutes=1), tags=["beta"])
    langfuse.add_trace("b", ago(minutes=1), environment="staging", name="billing")
    langfuse.add_trace("c", ago(minutes=1), tags=["vip"], name="billing")
    langfuse.add_trace(
        "d", ago(minutes=1), tags=["vip"], name="billing", environment="langfuse-llm-as-a-judge"
    )
    for name in "abcd":
        langfuse.add_score(name, "user_feedback", 0)
    connect(langfuse, **settings)
    assert set(priorities()) == taken


def test_a_sample_is_steady_and_can_be_widened(langfuse, connect, priorities, ago):
    for number in range(200):
        langfuse.add_trace(f"t{number}", ago(minutes=1))
    connect(langfuse, sample=0.1)
    tenth = set(priorities())
    connect(langfuse, sample=0.5)
    assert 8 <= len(tenth) <= 32 and tenth < set(priorities()) and 80 <= len(priorities()) <= 120


def test_an_upgrade_from_v3_is_noticed(connect, poll, payload, ago, monkeypatch):
    monkeypatch.setattr("ingestion.langfuse.polling._LONGEST_BACKOFF", 0)
    with FakeLangfuse("v3") as server:
        server.add_trace("before", ago(minutes=2))
        connect(server)
        told = payload("before")["messages"]
        server.generation = "v4"
        server.add_trace("after", ago(minutes=1))
        poll()
    assert (LangfuseSource.objects.get().server["traces"], Item.objects.count()) == ("v4", 2)
    assert payload("before")["messages"] == payload("after")["messages"] == told


def test_refused_keys_stop_the_source_and_say_so(langfuse, connect, poll, drain_jobs, project, person):
    connect(langfuse)
    langfuse.secret_key = "rotated"
    poll()
    source = LangfuseSource.objects.get()
    assert (status_of(source, project).health, source.wake_at) == ("stopped", None)
    assert Activity.objects.filter(action="langfuse.stopped").count() == 1
    manager = person()
    assert "refused the keys" in manager.client.get(project.url("overview")).text

    manager.api.patch(project.url("api-source", source.pk), {"secret_key": "rotated"})
    drain_jobs()
    assert manager.api.get(project.url("api-source", source.pk)).json()["health"] == "live"


def test_requests_keep_to_the_rate(langfuse, connect, poll, ago):
    connect(langfuse, lookback_hours=0, requests_per_minute=1200)
    langfuse.calls.clear()
    poll()
    assert all(
        later.at - earlier.at >= 0.05
        for earlier, later in zip(langfuse.calls, langfuse.calls[1:], strict=False)
    )
    assert len(langfuse.calls) >= 2


def test_only_due_sources_are_polled_and_old_jobs_do_not_pile_up(langfuse, connect, drain_jobs):
    source = connect(langfuse, poll_interval=600)
    assert source.wake_at > timezone.now() + timedelta(seconds=500) and not Scan.objects.exists()
    start_due_polls()
    assert not Job.objects.filter(status="running").exists()
    source.change(wake_at=timezone.now(), polled_at=timezone.now() - timedelta(seconds=601))
    start_due_polls()
    drain_jobs()
    assert LangfuseSource.objects.get().stored_until > source.stored_until
    assert Job.objects.filter(kind="langfuse.poll").count() == 1


def test_long_metadata_comes_whole(langfuse, connect, payload, ago):
    metadata = {"policy": "é" * 500, "cart": {"items": ["sock"] * 100}, "exact": "x" * 200}
    langfuse.add_trace("t1", ago(hours=3), metadata=metadata)
    langfuse.add_observation("t1", "search", ago(hours=3), metadata={"query": "q" * 201})
    connect(langfuse)
    assert payload("t1")["metadata"] == metadata
    [search] = [span for span in payload("t1")["spans"] if span["id"] == "search"]
    assert search["attributes"]["metadata"] == {"query": "q" * 201}
    assert sum(map(is_reading, langfuse.calls)) <= 2
