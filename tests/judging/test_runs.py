from collections import Counter
from itertools import cycle

import pytest
from django.utils import timezone

from annotation.items import NewItem, delete_items, item_named, store_items
from annotation.labels import adjudicate
from annotation.manage.lifecycle import set_archived
from annotation.models import Item, on_display
from jobs.models import Job
from jobs.runner import cancel_job, resume_job, start_job
from judging.connections import connection_to
from judging.engine import permits
from judging.engine.ask import ask
from judging.engine.budget import OverBudget, spent
from judging.engine.step import Work, judge_step
from judging.models import Prediction, Throttle, Verdict, Waiting
from judging.runs.arrivals import start_waiting
from judging.runs.start import Over, estimate_run, start_run
from judging.settings import JudgeSettings
from judging.versions import (
    current_version,
    get_version,
    listed_versions,
    make_current,
    vary,
    working_version,
)
from tenancy.errors import Refused
from tests.fakes.llm import Fault, Text
from tests.judging.runs import add_items, run, run_out, start, take_step

CAPPED = {"cap_calls": 10_000}
# A call then costs about a tenth of a cent.
PRICES = {"fake": [5, 5]}


def test_a_run_judges_labelled_items_once(project, connect):
    model = connect()
    add_items(project, 70)
    add_items(project, 5, start=70, label=None)
    first, second = run(project), run(project)
    assert len(model.calls) == Prediction.objects.count() == 70
    assert (first.done, first.total, first.state["tally"]["cached"]) == (70, 70, 0)
    assert (second.done, second.state["tally"]["judged"], second.state["tally"]["cached"]) == (70, 70, 70)


def test_only_a_change_that_the_judge_sees_costs_a_call(project, connect, person):
    model = connect()
    add_items(project, 2)
    run(project)
    store_items(project, [NewItem("t0", {"score": 0.1}), NewItem("t1", {"text": "Another task."})])
    model.answer = lambda call: "failure"
    # Its label is about the earlier text, so it is among the labelled items again only with a new one.
    run(project)
    assert len(model.calls) == 2
    adjudicate(person().access, item_named("t1"), {"outcome": "failure"})
    run(project)
    assert len(model.calls) == 3
    judged = Prediction.objects.filter(on_display()).order_by("item")
    assert list(judged.values_list("value", flat=True)) == ["success", "failure"]


def test_abstentions_count_in_k_and_are_cached(project, connect):
    answers = iter(["failure", *[Text("No idea.")] * 4])
    model = connect(lambda call: next(answers))
    add_items(project, 1)
    run(project)
    run(project, k=5)
    run(project, k=3)
    prediction = Prediction.objects.get()
    assert (prediction.value, prediction.confidence, len(model.calls)) == ("failure", 0.2, 5)


def test_the_backlog_needs_a_cap_and_stops_sampling_once_decided(project, connect, configure):
    model = connect()
    [item] = add_items(project, 1, label=None)
    with pytest.raises(Refused, match="needs a cap"):
        start(project, over=Over.BACKLOG)
    configure(ai_budget=CAPPED)
    run(project, over=Over.BACKLOG, k=5)
    assert len(model.calls) == 3
    run(project, item_ids=[item], k=5)
    assert len(model.calls) == len(Prediction.objects.get().samples) == 5


def test_rules_read_the_current_versions_verdicts(project, connect, configure, drain_jobs):
    rule = {
        "name": "Judged a failure",
        "priority": 90,
        "when": {"field": "judge.outcome.label", "equals": "failure"},
    }
    configure(ai_budget=CAPPED, triage={"enabled": True, "rules": [rule]})
    connect(lambda call: "success" if "Be kind." in call.prompt else "failure")
    items = add_items(project, 2, label=None)
    run(project, over=Over.BACKLOG)

    def priorities():
        drain_jobs()
        return list(Item.objects.order_by("pk").values_list("priority", flat=True))

    strict = current_version(project, "outcome")
    start_run(project, [kind := vary(strict, rubric="Be kind.")], item_ids=items[:1])
    assert priorities() == [90, 90]
    make_current(kind, None)
    assert priorities() == [0, 0]
    assert Item.objects.get(pk=items[0]).signals["judge"]["outcome"] == {
        "label": "success",
        "confidence": 0.9,
    }
    make_current(strict, None)
    assert priorities() == [90, 90]


def test_a_share_of_new_arrivals_is_judged(project, connect, configure, drain_jobs):
    model = connect()
    add_items(project, 5, label=None)
    with pytest.raises(Refused, match="needs a cap"):
        configure(judge_alignment={"arrivals": {"enabled": True}})
    configure(ai_budget=CAPPED, judge_alignment={"arrivals": {"enabled": True, "share": 0.25}})
    add_items(project, 100, start=5, label=None)
    start_waiting()
    drain_jobs()
    assert (
        23 <= len(model.calls) == Item.objects.filter(signals__judge__outcome__label="success").count() <= 27
    )
    assert not Waiting.objects.exists()


def test_arrivals_wait_out_an_outage_and_an_item_that_always_fails(project, connect, configure):
    model = connect(lambda call: Fault.OVERLOADED)
    configure(ai_budget=CAPPED, judge_alignment={"arrivals": {"enabled": True}})
    add_items(project, 2, label=None)
    start_waiting()
    job = Job.objects.get(kind="judge-arrivals")
    assert {take_step(job).status for _ in range(14)} == {"running"}
    model.answer = lambda call: Fault.OVERLOADED if "Task 0." in call.item else "success"
    add_items(project, 1, start=2, label=None)
    assert run_out(job).status == "done"
    assert Prediction.objects.count() == 2


def test_arrivals_go_on_when_the_cap_is_raised(project, connect, configure, drain_jobs):
    connect()
    configure(ai_budget={"cap_calls": 2}, judge_alignment={"arrivals": {"enabled": True}})
    add_items(project, 3, label=None)
    start_waiting()
    drain_jobs()
    assert Prediction.objects.count() == 2
    configure(ai_budget=CAPPED)
    drain_jobs()
    assert Prediction.objects.count() == 3


def test_a_run_past_the_cap_is_refused_before_any_call(project, connect, configure):
    model = connect()
    add_items(project, 50)
    configure(ai_budget={"cap_usd": 0.01, "prices": PRICES})
    with pytest.raises(OverBudget, match="cap_usd") as refusal:
        start(project)
    assert refusal.value.extra["estimate"]["calls"] == 50 and not model.calls


def test_a_cap_holds_when_the_estimate_was_too_low(project, connect, configure):
    connect(lambda call: {"label": "success", "reasoning": "word " * 600})
    add_items(project, 50)
    configure(ai_budget={"cap_usd": 0.1, "prices": PRICES})
    job = run(project)
    assert job.status == "paused" and "cap of $0.10" in job.message
    assert 0.09 < spent(project).cost_usd <= 0.1
    configure(ai_budget={"cap_usd": 1, "prices": PRICES})
    resume_job(job)
    assert run_out(job).done == spent(project).calls == 50
    assert job.state["tally"]["cost_usd"] == pytest.approx(spent(project).cost_usd)


def test_a_cap_on_calls_is_shared_by_runs(project, connect, configure):
    model = connect()
    add_items(project, 10)
    configure(ai_budget={"cap_calls": 15})
    jobs = [start(project), start_run(project, [get_version(project, "outcome", rubric="Other.")])]
    assert [run_out(job).status for job in jobs] == ["done", "paused"]
    assert len(model.calls) == 15


def test_an_unknown_price_is_not_zero(project, configure):
    add_items(project, 3)

    def estimate_of(name):
        configure(ai_support={"ai_config": {"model": name, "base_url": "https://models.example/v1"}})
        return estimate_run(project, [working_version(project, "outcome")])

    listed = estimate_of("gpt-4o-mini")
    assert listed.cost_usd == pytest.approx((0.15 * listed.input_tokens + 0.6 * listed.output_tokens) / 1e6)
    assert estimate_of("our-own-model").cost_usd is None
    configure(ai_budget={"cap_usd": 5})
    with pytest.raises(OverBudget, match="price of our-own-model is not known"):
        start(project)


def test_an_item_that_always_fails_does_not_hold_up_the_run(project, connect):
    model = connect(lambda call: Fault.OVERLOADED if "Task 3." in call.item else "success")
    add_items(project, 10)
    job = run(project)
    assert (job.status, job.state["tally"]["judged"], job.state["tally"]["failed"]) == ("done", 9, 1)
    model.answer = lambda call: "success"
    assert run(project).state["tally"]["calls"] == 1


def test_a_429_holds_back_every_run_on_the_endpoint(project, connect):
    answers = cycle([Fault.RATE_LIMIT, *["success"] * 1000])
    model = connect(lambda call: next(answers), config={"concurrency": 16})
    add_items(project, 40)
    job = take_step(start(project))
    throttle = Throttle.objects.get()
    assert throttle.concurrency == 8
    Throttle.objects.update(resume_at=timezone.now() + permits.LIFETIME)
    asked = model.requests
    other = take_step(start_run(project, [get_version(project, "outcome", rubric="Other.")]))
    assert "limiting the rate" in other.message and model.requests == asked
    assert run_out(job).done == 40 and Verdict.objects.count() == 40


def test_jobs_share_the_slots_of_an_endpoint_and_of_the_organisation(project, connect):
    connect(config={"concurrency": 8})
    connection = connection_to(project, JudgeSettings.of(project).model)
    first, second = (start_job(project, "judge") for _ in range(2))

    def take(job, version):
        return permits.take(job, connection, version=version, items=range(100)).slots

    assert [take(first, 1), take(second, 2), take(first, 1), take(second, 2)] == [8, 0, 4, 4]
    assert take(second, 1) == 0  # the other job has these very items
    permits.release(second)
    project.organisation.max_judge_concurrency = 3
    assert take(first, 1) == 3


def test_an_organisations_jobs_take_turns_at_the_workers_threads(project, connect):
    connect(config={"concurrency": 64})
    connection = connection_to(project, JudgeSettings.of(project).model)
    *first, last = (start_job(project, "judge") for _ in range(permits.JOBS_AT_ONCE + 1))
    assert [permits.take(job, connection).slots for job in (*first, last)] == [1] * len(first) + [0]
    permits.release(first[0])
    assert [permits.take(job, connection).slots for job in (first[0], last)] == [0, 1]


def test_a_call_that_timed_out_counts_towards_the_cap(project, connect, configure):
    model = connect(latency=60, config={"timeout": 0.02})
    configure(ai_budget={"cap_calls": 3})
    add_items(project, 1)
    assert "cap of 3 calls" in run(project).message and model.requests <= spent(project).lost_calls == 3


def test_archiving_stops_the_spending_and_restoring_takes_it_up(project, connect, person):
    model, access = connect(), person().access
    add_items(project, 3)
    job = start(project)
    set_archived(access, True)
    assert run_out(job).status == "paused" and "archived" in job.message
    resume_job(job)
    assert run_out(job).status == "paused" and not model.requests
    set_archived(access, False)
    assert (run_out(job).status, len(model.calls)) == ("done", 3)


def test_a_cancelled_run_does_not_make_its_version_current(project, connect):
    model = connect()
    add_items(project, 3)
    run(project)
    before = current_version(project, "outcome")
    cancel_job(job := start_run(project, [vary(before, rubric="New.")], make_current=True))
    assert run_out(job).status == "cancelled"
    assert current_version(project, "outcome") == before and len(model.calls) == 3


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_of_overlapping_runs_the_last_rubric_becomes_current(project, connect, order):
    connect()
    add_items(project, 3)
    run(project)
    base = current_version(project, "outcome")
    versions = [vary(base, rubric="Be strcit."), vary(base, rubric="Be strict."), base]
    jobs = [start_run(project, [version], make_current=True) for version in versions]
    assert [run_out(jobs[place]).status for place in order] == ["done"] * 3
    assert current_version(project, "outcome").rubric == "Be strict."


def test_a_version_chosen_during_a_run_stays_current(project, connect):
    connect()
    add_items(project, 3)
    run(project)
    base = current_version(project, "outcome")
    job = start_run(project, [vary(base, rubric="Run.")], make_current=True)
    make_current(vary(base, rubric="Chosen."), None)
    assert run_out(job).status == "done" and current_version(project, "outcome").rubric == "Chosen."


def test_a_run_gets_past_deleted_items(project, connect):
    model = connect(lambda call: Fault.OVERLOADED)
    items = add_items(project, 3)
    job = take_step(start(project))
    delete_items(project, items[:1])
    model.answer = lambda call: "success"
    assert run_out(job).status == "done" and Prediction.objects.count() == 2


def test_a_field_hidden_during_a_run_is_not_sent(project, connect, configure):
    model = connect()
    add_items(project, 1, data=lambda n: {"text": "Task.", "output": "PRIVATE"})
    job = start(project)
    configure(hidden_fields=["output"])
    assert run_out(job).status == "failed" and not model.calls
    run(project)
    assert "PRIVATE" not in model.calls[0].prompt


def test_a_private_version_leaves_only_what_its_job_keeps(project, connect):
    connect()
    add_items(project, 3)
    version, kept = get_version(project, "outcome", prompt="Rate {text}", private=True), Counter()

    def keep(version, judged):
        kept.update(len(each.verdicts) for each in judged)

    assert (
        judge_step(start_job(project, "judge"), Work([version], Item.objects.all(), k=2, keep=keep)) is None
    )
    assert kept == {2: 3}
    assert not (Prediction.objects.exists() or listed_versions(project) or Item.objects.exclude(signals={}))


def test_a_single_question_is_under_the_budget(project, connect, configure):
    connect(lambda call: {"rubric": "Be fair."})
    configure(ai_budget={"cap_calls": 1})
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    job = start_job(project, "judge")
    assert ask(job, "Write a rubric.", schema) == {"rubric": "Be fair."}
    assert "cap of 1 calls" in ask(job, "Write another.", schema).message


def test_a_single_question_leaves_room_for_its_prompt_in_a_small_context(project, connect):
    model = connect(lambda call: {}, provider="vllm", config={"context_tokens": 4096})
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    assert ask(start_job(project, "judge"), "Write a rubric.", schema) == {}
    assert model.calls[0].body["max_tokens"] == 2048


def test_a_step_holds_few_large_items_in_memory(project, connect):
    connect(config={"concurrency": 2})
    add_items(project, 10, data=lambda n: {"text": f"Task {n}. " * 20_000})
    job = take_step(start(project))
    assert job.done <= 4 and (run_out(job).status, Prediction.objects.count()) == ("done", 10)


def test_queries_do_not_grow_with_the_items(project, connect, django_assert_max_num_queries, monkeypatch):
    monkeypatch.setattr("judging.engine.batch.SAVE_SECONDS", 60)
    monkeypatch.setattr("judging.engine.step.SHORTEST_STEP_SECONDS", 60)
    monkeypatch.setattr("judging.engine.step.LONGEST_STEP_SECONDS", 60)
    connect()
    add_items(project, 100)
    job = start(project)
    with django_assert_max_num_queries(60):
        assert take_step(job).status == "done"
