"""Runs on a real Celery worker, against a model over HTTP."""

import io
import time
from collections import Counter

import pytest
import yaml
from django.core.management import call_command
from django_scopes import scopes_disabled

from annotation import rescoring
from jobs.progress import await_job
from jobs.runner import start_job
from judging.engine.budget import spent
from judging.models import Permit, Prediction, Verdict
from tenancy.models import Project
from tenancy.scopes import project_scope
from tests.fakes.llm import KEY
from tests.fakes.replay import by_model, replay
from tests.judging.runs import add_items, start, take_step
from tests.public_data import FOLDER, needs_public_data, rows

PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@needs_public_data
def test_recorded_verdicts_on_real_traces_give_the_published_agreement(
    worker, fake_model, person, monkeypatch
):
    traces, file = rows("agent_search"), FOLDER / "agent_search.yaml"
    model = fake_model(replay(traces, by_model(), yaml.safe_load(file.read_text(encoding="utf-8"))))
    monkeypatch.setenv("JUDGE_URL", model.url)
    monkeypatch.setenv("JUDGE_KEY", KEY)
    call_command("load_project", file, org="acme", project="search", stdout=io.StringIO())
    with scopes_disabled():
        project = Project.objects.select_related("organisation").get()
    api = person(project=project).api
    labels = [
        {"item": row["id"], "annotator": "gold", "answers": {"outcome": row["human"]["gold"]}}
        for row in traces
    ]
    assert api.post(project.url("api-labels"), labels).json()["created"] == 250

    def run():
        url = api.post("/admin/api/judge-alignment/run").json()["progress_url"]
        wait_until(lambda: api.get(url).json()["status"] != "running")
        return api.get(url).json()

    assert run()["judged"] == len(model.calls) == 250
    report = api.get("/admin/judge-alignment").json()["per_schema"]["outcome"]
    assert (report["kappa"], report["agreement_rate"], report["n"]) == (
        pytest.approx(0.675, abs=5e-4),
        0.86,
        250,
    )
    assert run()["judged"] == len(model.calls) == 250

    sent = "\n".join(call.prompt for call in model.calls)
    reasons = {
        reason for row in traces[:40] for reason in row["judge_reasons"].values() if len(reason or "") > 60
    }
    hidden = ["deepseek-v3.2", "searchR1_hotpotqa", "judge_steps", '"gold"', "## Reference", *reasons]
    assert reasons and not [text for text in hidden if text in sent]
    assert all(row["text"].strip() in sent for row in traces[:40])


def test_a_run_survives_a_killed_worker_and_a_wiped_redis(worker, beat, valkey, project, connect):
    def stall_after_forty(call):
        model.latency = PATIENCE if call.number >= 40 else 0
        return "success"

    model = connect(stall_after_forty)
    add_items(project, 200)
    job = start(project)
    wait_until(lambda: Verdict.objects.count() == 40 and model.in_flight)
    worker.kill()
    valkey.flushall()

    model.answer, model.latency = lambda call: "success", 0
    worker.start()
    assert await_job(job, PATIENCE) and job.status == "done"
    assert Verdict.objects.count() == Prediction.objects.count() == spent(project).calls == 200
    assert spent(project).lost_calls >= len(model.calls) - 200 > 0
    asked = Counter(call.item for call in model.calls)
    assert {asked[call.item] for call in model.calls[:40]} == {1}
    assert (job.done, job.state["tally"]["calls"], Permit.objects.count()) == (200, 200, 0)


def test_calls_lost_with_a_killed_worker_count_towards_the_cap(worker, project, connect, configure):
    model = connect(latency=PATIENCE)
    configure(ai_budget={"cap_calls": 12, "prices": {"fake": [5, 5]}})
    add_items(project, 12)
    job = start(project)
    wait_until(lambda: model.in_flight == 8)
    worker.kill()

    model.latency = 0
    wait_until(lambda: take_step(job).status != "running")
    used = spent(project)
    assert (job.status, len(model.calls), used.calls, used.lost_calls) == ("paused", 12, 4, 8)
    assert used.lost_cost_usd > 2 * used.cost_usd > 0


def test_slow_models_hold_up_no_other_work(worker, project, connect, make_project, fake_model):
    slow = connect(latency=PATIENCE, config={"concurrency": 64})
    for item in add_items(project, 4):
        start(project, item_ids=[item])
    wait_until(lambda: slow.in_flight >= 2)

    other = make_project({"ai_support": fake_model().ai_support()}, org="other")
    with project_scope(other):
        add_items(other, 3)
        jobs = [start(other), start_job(other, rescoring.KIND)]
        assert all(await_job(job, PATIENCE / 4) and job.status == "done" for job in jobs)
    wait_until(lambda: slow.in_flight == 4)


def test_overlapping_runs_share_the_concurrency_and_pay_for_each_verdict_once(worker, beat, project, connect):
    model = connect(latency=0.02, config={"concurrency": 6})
    items = add_items(project, 160)
    jobs = [start(project), start(project, item_ids=items[40:])]
    assert all(await_job(job, PATIENCE) for job in jobs)
    assert [(job.status, job.done) for job in jobs] == [("done", 160), ("done", 120)]
    assert len(model.calls) == Verdict.objects.count() == 160
    assert 1 < model.most_in_flight <= 6
