import pytest
from django.db import OperationalError

from jobs import runner
from jobs.models import Job
from jobs.runner import advance, carry_on, finish, pause, start_job
from tenancy.errors import Refused


@pytest.fixture
def start(project, monkeypatch):
    def start(step, **options):
        monkeypatch.setitem(runner.kinds, "test", runner.JobKind("Testing", step))
        return start_job(project, "test", **options)

    return start


def count_to_three(job):
    job.done += 1
    return finish() if job.done == 3 else carry_on()


def step_once(job):
    advance(job.pk, job.turn)
    job.refresh_from_db()


def test_a_repeated_message_runs_no_step_twice(start):
    job = start(count_to_three)
    for turn in (0, 0, 1, 0, 1):
        advance(job.pk, turn)
    job.refresh_from_db()
    assert (job.done, job.status) == (2, "running")


def test_a_key_gives_the_unfinished_twin(start, drain_jobs):
    first = start(count_to_three, key="one")
    assert start(count_to_three, key="one") == first
    drain_jobs()
    assert start(count_to_three, key="one") != first


def test_pause_resume_and_cancel_over_rest(project, start, person):
    job, api = start(lambda job: pause("The key was refused.")), person().api
    step_once(job)
    progress = api.get(project.url("api-job", job.pk)).json()
    assert (progress["status"], progress["message"]) == ("paused", "The key was refused.")
    assert api.post(project.url("api-job-resume", job.pk)).json()["status"] == "running"
    assert api.post(project.url("api-job-cancel", job.pk)).json()["status"] == "cancelled"
    assert api.post(project.url("api-job-resume", job.pk)).status_code == 409


def test_a_cancel_during_a_step_stands_and_keeps_the_work_done(start):
    def cancelled_meanwhile(job):
        runner.cancel_job(Job.objects.get(pk=job.pk))
        return count_to_three(job)

    step_once(job := start(cancelled_meanwhile))
    assert (job.status, job.done) == ("cancelled", 1)


def raising(error):
    def step(job):
        job.done += 1
        raise error

    return step


def test_a_refusal_fails_the_job_with_its_message(start):
    step_once(job := start(raising(Refused("The file is empty."))))
    assert (job.status, job.message, job.done) == ("failed", "The file is empty.", 0)


def test_a_fault_is_retried_and_never_shown(start):
    job = start(raising(KeyError("a secret")))
    for _ in range(runner.MAX_FAILURES):
        assert job.status == "running"
        step_once(job)
    assert (job.status, "secret" in job.message) == ("failed", False)


def test_an_outage_is_not_the_jobs_failure(start):
    job = start(raising(OperationalError()))
    with pytest.raises(OperationalError):
        step_once(job)
    job.refresh_from_db()
    assert (job.status, job.failures, job.turn) == ("running", 0, 0)
