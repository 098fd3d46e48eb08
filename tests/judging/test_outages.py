"""A failure that passes is waited out. One that needs a person pauses. An outage costs no item."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.models import Item
from jobs.runner import resume_job, start_job
from judging.engine import blame
from judging.engine.ask import ask
from judging.engine.budget import spent
from judging.engine.step import Work, judge_step
from judging.models import Prediction, Throttle, Verdict
from judging.versions import working_version
from tests.fakes.llm import Fault
from tests.judging.runs import add_items, run, run_out, start, take_step

# More than it takes to reach the longest wait, or to give an item up.
MANY = 14


def steps(job, times=MANY):
    for _ in range(times):
        Throttle.objects.update(resume_at=job.created_at)
        assert take_step(job).status == "running", job.message
    return job


def seconds_to_wait(job):
    return (job.wake_at - timezone.now()).total_seconds()


@pytest.mark.parametrize("outage", ["overloaded", "rate limit", "refused", "timeout"])
def test_a_run_waits_out_an_outage_with_one_call_at_a_time(project, connect, outage):
    model = connect(config={"timeout": 0.02} if outage == "timeout" else {})
    add_items(project, 30)
    if outage == "refused":
        model.stop_listening()
    model.latency = 60 if outage == "timeout" else 0
    model.answer = lambda call: Fault.RATE_LIMIT if outage == "rate limit" else Fault.OVERLOADED
    job = take_step(start(project))
    before = spent(project).failed_calls
    steps(job)
    assert spent(project).failed_calls - before == MANY
    assert 50 < seconds_to_wait(job) <= 60 and job.message and not Verdict.objects.exists()

    if outage == "refused":
        model.listen()
    model.answer, model.latency = lambda call: "success", 0
    project.connection_set.update(timeout=60)
    assert (run_out(job).status, job.message, job.retry_at) == ("done", "", None)
    assert (Prediction.objects.count(), job.state["tally"]["failed"]) == (30, 0)


def test_an_outage_at_the_very_end_costs_no_item(project, connect):
    model = connect(lambda call: "success" if call.number < 28 else Fault.OVERLOADED)
    add_items(project, 30)
    job = steps(start(project))
    model.answer = lambda call: "success"
    assert (run_out(job).status, Prediction.objects.count()) == ("done", 30)


def test_a_provider_that_comes_and_goes_costs_no_item(project, connect):
    def only_now_and_then(call):
        return "success" if call.number % 12 == 0 else Fault.OVERLOADED

    connect(only_now_and_then, config={"concurrency": 1})
    add_items(project, 3)
    assert (run(project).status, Prediction.objects.count()) == ("done", 3)


def test_work_that_must_be_complete_and_a_single_question_wait_too(project, connect):
    connect(lambda call: Fault.OVERLOADED)
    add_items(project, 3)
    work = Work([working_version(project, "outcome")], Item.objects.all(), must_complete=True)
    study, question = start_job(project, "judge"), start_job(project, "judge")
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    outcomes = [(judge_step(study, work), ask(question, "Write a rubric.", schema)) for _ in range(MANY)]
    assert {outcome.status for pair in outcomes for outcome in pair} == {"running"}


@pytest.mark.parametrize("fault", [Fault.BAD_KEY, Fault.NO_QUOTA, Fault.NO_SUCH_MODEL, Fault.INVALID])
def test_a_failure_that_needs_a_person_pauses(project, connect, fault):
    connect(lambda call: fault)
    add_items(project, 3)
    job = run(project)
    assert (job.status, job.done) == ("paused", 0)


def test_items_that_the_provider_never_takes_are_left_out(project, connect):
    connect(lambda call: Fault.INVALID if "Task 1" in call.item else "success")
    add_items(project, 20)
    job = run(project)
    assert (job.status, job.state["tally"]["judged"], job.state["tally"]["failed"]) == ("done", 9, 11)


def test_the_page_says_what_is_wrong_and_offers_to_try_now(project, connect, person):
    model, client = connect(lambda call: Fault.OVERLOADED), person().client
    add_items(project, 3)
    job = steps(start(project), 8)
    page = client.get(project.url("judge-runs")).text
    assert all(text in page for text in ("overloaded", "Next try in", "Try now", "Cancel"))
    assert person().api.get(project.url("api-judge-run", job.pk)).json()["next_try_at"]
    model.answer = lambda call: "success"
    client.post(project.url("job-progress", job.pk), {"resume": "1"})
    job.refresh_from_db()
    assert seconds_to_wait(job) <= 0 and run_out(job).status == "done"


def test_try_now_does_not_wait_for_a_rate_limit_to_end(project, connect):
    model = connect(lambda call: Fault.RATE_LIMIT)
    add_items(project, 1)
    job = steps(start(project), 8)
    Throttle.objects.update(resume_at=timezone.now() + timedelta(minutes=5))
    model.answer = lambda call: "success"
    assert take_step(job).status == "running"
    resume_job(job)
    assert take_step(job).status == "done"


def test_a_run_stops_waiting_for_a_model_that_the_project_has_left(project, connect):
    connect().stop_listening()
    add_items(project, 1)
    job = take_step(start(project))
    connect()
    assert run_out(job).status == "cancelled"


def test_a_run_pauses_when_the_model_answers_small_prompts_but_never_its_items(project, connect, monkeypatch):
    monkeypatch.setattr(blame, "BARREN_BETWEEN_CHECKS", 3)
    model = connect(lambda call: Fault.OVERLOADED if "Task" in call.item else "yes")
    add_items(project, 2)
    job = run(project)
    assert (job.status, job.done) == ("paused", 0) and "answers a small test call" in job.message
    model.answer = lambda call: "success"
    resume_job(job)
    assert (run_out(job).status, Prediction.objects.count()) == ("done", 2)


def test_a_long_outage_does_not_pause_a_run(project, connect, monkeypatch):
    monkeypatch.setattr(blame, "BARREN_BETWEEN_CHECKS", 3)
    connect(lambda call: Fault.OVERLOADED)
    add_items(project, 1)
    steps(start(project), 7)
