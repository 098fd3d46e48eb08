import pytest

from annotation.items import NewItem, store_items
from annotation.models import Label
from annotation.queue import next_assignment, submit
from judging.alignment import inline
from tests.fakes.llm import FakeModel
from tests.judging.scenes import F, S, add_labelled, add_verdicts, put_in_audit, report_of


@pytest.fixture(autouse=True)
def _inline(configure):
    configure(audit={"share": 0}, judge_alignment={"inline": {"enabled": True}})


def test_every_save_updates_the_running_kappa(project, person):
    add_labelled(project, [S, F, None, None])
    add_verdicts(project, [S, F, F, S], confidence=0.8)
    reviewer = person("annotator").access
    served = next_assignment(reviewer)
    assert served.verdicts == [
        {
            "scheme": "outcome",
            "label": F,
            "label_text": F,
            "confidence": 0.8,
            "reasoning": "Reason 2.",
            "judge": "judge-a",
            "shortened": False,
            "agreement": {"kappa": 1, "agreement_rate": 1, "n": 2},
        }
    ]
    submit(reviewer, served.assignment.pk, {"outcome": S})
    agreement = next_assignment(reviewer).verdicts[0]["agreement"]
    assert (agreement["kappa"], agreement["n"]) == (pytest.approx(0.4), 3)
    outcome = report_of(person("manager"))["per_schema"]["outcome"]
    assert (outcome["kappa"], outcome["blind"]["n"], outcome["assisted"]["n"]) == (0.4, 2, 1)


def test_the_running_kappa_reads_only_the_latest_labels(project, person, monkeypatch):
    monkeypatch.setattr(inline, "RUNNING_LABELS", 2)
    add_labelled(project, [F, F])
    add_labelled(project, [S, F, None], start=2)
    add_verdicts(project, [S, S, S, F, S])
    [verdict] = next_assignment(person("annotator").access).verdicts
    assert verdict["agreement"] == {"kappa": 1, "agreement_rate": 1, "n": 2}


@pytest.mark.parametrize("reason", ["off", "another scheme", "audit", "abstained", "resent"])
def test_no_verdict_is_shown_and_the_label_is_blind(project, configure, person, reason):
    add_labelled(project, [None])
    add_verdicts(project, [None if reason == "abstained" else S])
    {
        "off": lambda: configure(judge_alignment={}),
        "another scheme": lambda: configure(
            judge_alignment={"inline": {"enabled": True, "schemas": ["tone"]}}
        ),
        "audit": lambda: put_in_audit("t0"),
        "abstained": lambda: None,
        "resent": lambda: store_items(project, [NewItem("t0", {"text": "Another task."})]),
    }[reason]()
    reviewer = person("annotator").access
    served = next_assignment(reviewer)
    assert served.verdicts == []
    assert submit(reviewer, served.assignment.pk, {"outcome": S}).blind


def test_on_demand_verdicts_are_left_to_a_worker_that_reads_ahead(project, configure, person, drain_jobs):
    with FakeModel(answer=lambda call: F) as model:
        configure(
            ai_support=model.ai_support(),
            judge_alignment={"inline": {"enabled": True, "compute_on_demand": True}},
        )
        add_labelled(project, [None] * 30)
        reviewer = person("annotator").access
        served = next_assignment(reviewer)
        assert (served.verdicts, model.calls) == ([], [])
        drain_jobs()
        assert len(model.calls) == 1 + inline.LOOK_AHEAD
        submit(reviewer, served.assignment.pk, {"outcome": S})
        assert next_assignment(reviewer).verdicts[0]["label"] == F


def test_a_key_accepts_the_verdict(project, person, tab, log_in):
    add_labelled(project, [S, F, None, None])
    add_verdicts(project, [S, F, F, S])
    log_in(tab, reviewer := person("annotator"))
    tab.goto("/annotate")
    tab.get_by_text("Running kappa 1.00 · 2 reviewed items").wait_for()
    tab.keyboard.press("a")
    tab.get_by_text("Running kappa 1.00 · 3 reviewed items").wait_for()
    label = Label.objects.get(annotator=reviewer.member)
    assert (label.answers, label.saw_verdict) == ({"outcome": F}, True)
