"""Verdicts and labels that arrive inside a trace end blindness like Assay's own."""

from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from annotation.items import NewItem, set_signals, store_items
from annotation.judgements import Judgements
from annotation.labels import NewLabel, import_labels
from annotation.models import Exposure, Item, Label
from annotation.queue import next_assignment
from annotation.settings import TaskSettings
from tests.ingestion.live.test_webhook import LANGSMITH, run

TRACE = {"text": "A task.", "messages": [{"role": "assistant", "content": "Done."}], "status": "success"}


def exposures():
    return sorted(Exposure.objects.values_list("item__external_id", "kind"))


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({"judge_verdict": "bad"}, {"verdict"}),
        ({"metadata": {"llmEval": {"passed": False}}}, {"verdict"}),
        ({"gpt-4o": " Failure"}, {"verdict"}),
        ({"spans": [{"kind": "evaluation", "output": "Wrong"}]}, {"verdict"}),
        ({"Human label": 0}, {"answers"}),
        ({"outcome": 1}, {"answers"}),
        ({"messages": [{"role": "assistant", "content": "Done.", "rating": 1}]}, {"answers"}),
        ({"label": "", "verdict": None, "evals": []}, set()),
        ({"feedback": "thumbs_down", "score": 0.1, "user_rating": 2, "eval_set": "hard"}, set()),
        ({"output": "failure", "messages": [{"tool_calls": [{"arguments": {"label": "x"}}]}]}, set()),
    ],
)
def test_what_counts_as_a_verdict_or_an_answer(fields, kinds):
    settings = TaskSettings.model_validate(
        {
            "annotation_schemes": [
                {"annotation_type": "radio", "name": "outcome", "labels": ["success", "failure"]}
            ]
        }
    )
    assert Judgements(settings)(TRACE | fields) == kinds


@pytest.mark.parametrize("route", ["payload", "page", "api", "export"])
def test_a_label_after_reading_a_verdict_column_is_not_blind(project, person, route):
    ids = store_items(project, [NewItem("a", TRACE | {"verdict": "bad"}), NewItem("b", TRACE)]).ids
    manager = person()
    for name, pk in ids.items():
        url, params = {
            "payload": (project.url("item", pk), {"payload": ""}),
            "page": (project.url("item", pk), {}),
            "api": (project.url("api-item", name), {}),
            "export": (project.url("api-export"), {"with_verdicts": "false"}),
        }[route]
        body = (manager.client if "/admin/" in url else manager.api).get(url, params).getvalue()
        assert name == "b" or b"bad" in body
    import_labels(project, [NewLabel(pk, manager.member.pk, {"outcome": "failure"}) for pk in ids.values()])
    assert dict(Label.objects.values_list("item__external_id", "blind")) == {"a": False, "b": True}


@pytest.mark.parametrize(
    ("column", "value", "tells"),
    [
        ("judge_verdict", "bad", True),
        ("outcome", "0", True),
        ("gpt-4o", "Failure", True),
        ("status", "failure", False),
        ("tier", "paid", False),
    ],
)
def test_a_rule_or_a_filter_on_a_verdict_column_tells_the_verdict(
    project, configure, person, column, value, tells
):
    rule = {"name": "Suspect", "priority": 5, "when": {"any": [{"field": column, "in": ["x", value]}]}}
    configure(triage={"rules": [rule]}, audit={"share": 1})
    store_items(project, [NewItem("a", TRACE | {column: value})])
    person().api.get(project.url("api-items"), {"signal": f"{column}={value}"})
    person().api.get(project.url("api-items"), {"rule": "Suspect"})
    person().api.get("/admin/triage-queue")
    assert exposures() == [("a", "verdict")] * 3 * tells
    assert next_assignment(person("annotator").access).badge == ("" if tells else "Suspect")


@pytest.fixture
def scored(project, configure, person):
    configure(triage={"enabled": True}, audit={"share": 1})
    stats = {"evaluator": "correctness", "user": "user_score", "judge": "llm_judge_feedback"}
    runs = [run(name, trace_id=name, feedback_stats={key: {"avg": 0}}) for name, key in stats.items()]
    assert person().api.post(LANGSMITH, {"rule_id": "r", "runs": runs}).status_code == 200


def badges():
    return {
        name: tuple(both) for name, *both in Item.objects.values_list("external_id", "badge", "blind_badge")
    }


@pytest.mark.usefixtures("scored")
def test_only_a_users_feedback_from_langsmith_gives_a_blind_reviewer_a_badge():
    assert badges() == {
        "evaluator": ("Low score", ""),
        "judge": ("Negative feedback", ""),
        "user": ("Negative feedback", "Negative feedback"),
    }


@pytest.mark.usefixtures("scored")
@pytest.mark.parametrize("route", ["queue", "filter", "item"])
def test_a_manager_who_sees_an_evaluators_score_has_seen_a_verdict(project, person, route):
    manager = person()
    if route == "queue":
        manager.api.get("/admin/triage-queue")
    elif route == "filter":
        manager.api.get(project.url("api-items"), {"signal": "score<0.5"})
    else:
        for name in ("evaluator", "user"):
            assert "unaided" not in manager.api.get(project.url("api-item", name)).json()["signals"]
    assert ("evaluator", "verdict") in exposures()
    assert ("user", "verdict") not in exposures()


@pytest.mark.usefixtures("scored")
def test_the_upgrade_takes_evaluators_out_of_stored_blind_badges(project, drain_jobs):
    set_signals(project, {Item.objects.get(external_id="evaluator").pk: {"unaided": None}})
    assert badges()["evaluator"] == ("Low score", "Low score")
    name = "0002_evaluators_scores"
    state = MigrationLoader(connection).project_state(("ingestion", name))
    import_module(f"ingestion.migrations.{name}").mark_scores(state.apps, None)
    drain_jobs()
    assert (badges()["evaluator"][1], badges()["user"][1]) == ("", "Negative feedback")


def test_a_new_scheme_takes_its_column_out_of_blind_badges(project, configure):
    configure(triage={"rules": [{"name": "Rude", "when": {"field": "tone", "equals": "rude"}}]})
    store_items(project, [NewItem("a", TRACE | {"tone": "rude"})])
    assert badges() == {"a": ("Rude", "Rude")}
    configure(annotation_schemes=[{"annotation_type": "radio", "name": "tone", "labels": ["rude", "kind"]}])
    assert badges() == {"a": ("Rude", "")}
