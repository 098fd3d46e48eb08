from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.items import NewItem, item_named, store_items
from annotation.labels import NewLabel, adjudicate, import_labels
from ingestion.langfuse.models import LangfuseSource, OutgoingScore
from ingestion.langfuse.sources import remove_source
from judging.imports import import_verdicts
from tests.fakes.langfuse import FakeLangfuse, Refusal


@pytest.fixture
def label(project, person):
    def label(name, answer, who=None):
        who = who or person("annotator")
        import_labels(project, [NewLabel(item_named(name).pk, who.member.pk, {"outcome": answer})])

    return label


@pytest.fixture
def traced(langfuse, ago):
    for name in "abc":
        langfuse.add_trace(name, ago(minutes=5))
    return langfuse


def written(server, name="assay.outcome"):
    return sorted((score["traceId"], score["value"]) for score in server.scores_named(name))


def writes(server):
    return [call for call in server.calls if call.method != "GET"]


def test_gold_and_verdicts_are_written_once_and_confirmed(traced, connect, poll, label, project, person):
    connect(traced, writeback=True)
    label("a", "failure")
    import_verdicts(
        project,
        [{"item": "b", "judge": "mine", "scheme": "outcome", "samples": ["failure"], "reasoning": "Late."}],
    )
    for _ in range(3):
        poll()
    assert (written(traced), written(traced, "assay.judge.outcome")) == (
        [("a", "failure")],
        [("b", "failure")],
    )
    assert len(writes(traced)) == 1
    assert [(s["environment"], s["comment"]) for s in traced.scores_named("assay.judge.outcome")] == [
        ("production", "Late.")
    ]
    # What we wrote does not come back as a signal.
    assert (LangfuseSource.objects.get().n_scores, item_named("a").signals) == (0, {})
    state = person().api.get("/admin/api/trace_writeback").json()
    assert (state["enabled"], state["confirmed"], state["pending"]) == (True, 2, 0)


def test_nothing_is_written_until_it_is_turned_on(traced, connect, poll, label, drain_jobs, project, person):
    connect(traced)
    label("a", "success")
    poll()
    assert writes(traced) == []
    person().api.patch(project.url("api-writeback"), {"enabled": True, "score_prefix": "potato"})
    drain_jobs()
    assert written(traced, "potato.outcome") == [("a", "success")]


def test_a_lost_reply_and_a_change_on_a_later_day_double_nothing(
    traced, connect, poll, label, person, monkeypatch
):
    def lose_reply(call):
        if call.method == "POST":
            raise Refusal(502)

    connect(traced, writeback=True)
    label("a", "failure")
    traced.after = lose_reply
    poll()
    assert OutgoingScore.objects.get().state == "pending"
    traced.after = lambda call: None

    later = timezone.now() + timedelta(days=2)
    monkeypatch.setattr("django.utils.timezone.now", lambda: later)
    poll()
    assert (written(traced), len(writes(traced))) == ([("a", "failure")], 2)
    remove_source(LangfuseSource.objects.get(), actor=None)
    connect(traced, writeback=True, lookback_hours=100)
    assert len(writes(traced)) == 2
    adjudicate(person().access, item_named("a"), {"outcome": "success"})
    poll()
    assert written(traced) == [("a", "success")]


def test_scores_of_an_earlier_text_are_withdrawn(traced, connect, poll, label, project):
    connect(traced, writeback=True)
    label("a", "failure")
    import_verdicts(project, [{"item": "a", "judge": "mine", "scheme": "outcome", "samples": ["failure"]}])
    poll()
    assert written(traced) == written(traced, "assay.judge.outcome") == [("a", "failure")]
    store_items(project, [NewItem("a", {"output": "A later answer."})])
    poll()
    assert written(traced) == written(traced, "assay.judge.outcome") == []


def test_a_tie_withdraws_the_score_until_it_is_adjudicated(traced, connect, poll, label, person):
    connect(traced, writeback=True)
    label("a", "failure")
    poll()
    label("a", "success")
    poll()
    assert written(traced) == []
    adjudicate(person().access, item_named("a"), {"outcome": "failure"})
    poll()
    assert written(traced) == [("a", "failure")]


@pytest.mark.parametrize(
    ("settings", "expected"), [({"min_annotators": 2}, "ac"), ({"trigger": "adjudicated"}, "c")]
)
def test_triggers(traced, connect, poll, label, person, settings, expected):
    connect(traced, writeback=settings)
    for name in "aab":
        label(name, "success")
    adjudicate(person().access, item_named("c"), {"outcome": "success"})
    poll()
    assert written(traced) == [(name, "success") for name in expected]


def test_one_refused_score_is_singled_out_and_can_be_sent_again(
    traced, connect, poll, label, project, person
):
    connect(traced, writeback=True)
    for name in "abc":
        label(name, "success")
    traced.refuses_score = lambda score: score["traceId"] == "b"
    poll()
    api = person().api
    state = api.get(project.url("api-writeback")).json()
    assert (written(traced), state["failed"]) == ([("a", "success"), ("c", "success")], 1)
    assert "Invalid request data" in state["last_error"]
    traced.refuses_score = lambda score: False
    api.post(project.url("api-writeback-retry"), {})
    poll()
    assert written(traced) == [(name, "success") for name in "abc"]


def test_a_v4_server_from_before_score_lists_gets_events(connect, poll, label, ago):
    with FakeLangfuse("v4", version="4.16.0") as server:
        server.add_trace("a", ago(minutes=1))
        connect(server, writeback=True)
        label("a", "success")
        poll()
    assert ([call.path for call in writes(server)], written(server)) == (["/ingestion"], [("a", "success")])
