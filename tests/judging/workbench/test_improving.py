import pytest

from annotation.models import Item
from jobs.runner import cancel_job
from judging.models import PromptVersion
from judging.versions import current_version, working_version
from judging.workbench import potato
from judging.workbench.models import Proposal
from judging.workbench.rubrics import draft, run_rubric
from tests.judging.scenes import (
    TRUTH,
    F,
    S,
    add_labelled,
    item_number,
    put_in_audit,
    report_of,
    simulated_judge,
)


@pytest.fixture(autouse=True)
def _work_while_a_route_waits(monkeypatch, drain_jobs):
    def await_job(job, seconds):
        drain_jobs()
        job.refresh_from_db()

    monkeypatch.setattr(potato, "await_job", await_job)


def learned_by(public_id):
    learned = PromptVersion.objects.get(public_id=public_id).learned_from
    return list(Item.objects.filter(pk__in=learned))


@pytest.mark.parametrize(("method", "taught"), [("few_shot", 5), ("autocalibrate", 5), ("suggestion", 8)])
def test_a_proposal_is_scored_on_other_items_and_only_offered(
    project, judged, model, manager, drain_jobs, method, taught
):
    put_in_audit("t0", "t1")
    base = current_version(project, "outcome")
    number = manager.api.post(project.url("api-proposals"), {"method": method}).json()["id"]
    assert manager.api.post(project.url("api-proposal-accept", number)).status_code == 409
    assert manager.client.get(project.url("workbench")).status_code == 200
    drain_jobs()

    proposal = manager.api.get(project.url("api-proposal", number)).json()
    learned = learned_by(proposal["prompt_version"])
    assert len(learned) == taught and not any(item.audit_member for item in learned)
    assert proposal["comparison"]["n"] == 40 - taught
    assert proposal["comparison"]["agreement_after"]["kappa"]["value"] == 1
    assert not any("HIDDEN" in call.prompt for call in model.calls)
    assert current_version(project, "outcome") == base
    assert "Make current" in manager.client.get(project.url("workbench")).content.decode()

    manager.client.post(project.url("workbench-decide", number), {"accept": "1"})
    outcome = report_of(manager)["per_schema"]["outcome"]
    assert (outcome["kappa"], outcome["n"], outcome["n_unjudged"]) == (1, 40 - taught, 0)


def test_a_suggestion_reads_notes_and_its_edits_stay_unscored_on_its_items(
    project, judged, model, manager, drain_jobs
):
    manager.api.post(project.url("api-proposals"), {"method": "suggestion"})
    drain_jobs()
    assert "Look at the refund." in model.calls[0].prompt and "Be lenient." in model.calls[0].prompt
    suggested = Proposal.objects.get().version
    assert (suggested.rubric, suggested.note) == ("Be strict about refunds.", "Refunds now count.")
    run_rubric(manager.access, "outcome", "Be strict about everything.", base=suggested)
    drain_jobs()
    assert report_of(manager)["per_schema"]["outcome"]["n"] == 32


def test_a_suggestion_without_a_rubric_fails_with_the_reason(project, judged, model, manager, drain_jobs):
    model.answer = lambda call: {"rubric": " ", "summary": ""}
    number = manager.api.post(project.url("api-proposals"), {"method": "suggestion"}).json()["id"]
    drain_jobs()
    job = manager.api.get(project.url("api-proposal", number)).json()["job"]
    assert job["status"] == "failed" and "holds no rubric" in job["message"]


def test_asking_twice_starts_one_attempt_and_dismissing_stops_it(project, judged, model, manager, drain_jobs):
    first, second = (
        manager.api.post(project.url("api-proposals"), {"method": "suggestion"}).json() for _ in "12"
    )
    assert first["id"] == second["id"]
    assert manager.api.post(project.url("api-proposal-dismiss", first["id"])).json()["state"] == "dismissed"
    drain_jobs()
    assert model.calls == []


def test_a_cancelled_score_cannot_be_accepted(project, judged, manager):
    number = manager.api.post(project.url("api-proposals"), {"method": "few_shot"}).json()["id"]
    cancel_job(Proposal.objects.get().job)
    assert manager.api.post(project.url("api-proposal-accept", number)).status_code == 409


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("api-proposals", {"method": "suggestion"}),
        ("api-proposals", {"method": "few_shot"}),
        ("api-autocalibrate", {}),
        ("api-position-bias", {}),
        ("api-trials", {"rubric": "Be strict."}),
    ],
)
def test_every_path_to_the_model_keeps_to_the_budget(project, judged, configure, model, manager, path, body):
    configure(ai_budget={"cap_calls": 45})
    assert manager.api.post(project.url(path), body).status_code == 402
    assert (model.calls, PromptVersion.objects.count()) == ([], 1)


def test_autocalibrate_answers_as_potato_does(project, judged, manager):
    body = {"max_corrections": 2, "max_per_schema": 0}
    reply = manager.api.post("/admin/api/judge-alignment/autocalibrate", body)
    outcome = reply.json()["schemas"]["outcome"]
    assert (reply.status_code, reply.json()["total"], reply.json()["improved_count"]) == (200, 1, 1)
    assert (outcome["status"], outcome["n_corrections"], outcome["judged"]) == ("calibrated", 2, 38)
    assert (outcome["base_kappa"], outcome["new_kappa"], outcome["delta"]) == (0.568, 1, 0.432)
    assert outcome["base_version"] == current_version(project, "outcome").public_id != outcome["new_version"]


def test_autocalibrate_skips_a_judge_with_no_mistakes(project, judged, manager, drain_jobs):
    run_rubric(manager.access, "outcome", "Be strict.")
    drain_jobs()
    outcome = manager.api.post("/admin/api/judge-alignment/autocalibrate").json()["schemas"]["outcome"]
    assert (outcome["status"], outcome["base_kappa"]) == ("skipped", 1) and "no disagreement" in outcome[
        "reason"
    ]


def test_an_unfinished_autocalibration_gives_its_progress(project, judged, manager, monkeypatch):
    monkeypatch.setattr(potato, "await_job", lambda job, seconds: False)
    reply = manager.api.post("/admin/api/judge-alignment/autocalibrate")
    assert (reply.status_code, reply.json()["schemas"]["outcome"]["status"]) == (202, "running")
    assert manager.api.get(reply.json()["progress_url"]).json()["status"] == "running"


def test_few_shot_in_the_project_file_gives_examples_of_each_label(project, configure, model, manager):
    add_labelled(project, [S] * 8 + [F] * 4)
    put_in_audit("t0", "t8")
    configure(judge_alignment={"few_shot": {"enabled": True, "max_examples": 4}})
    examples = working_version(project, "outcome").examples
    assert [example["label"] for example in examples] == [S, F, S, F]
    assert [example["text"][-3:] for example in examples] == [" 1.", " 9.", " 2.", "10."]
    assert draft(manager.access, "outcome", "Be strict.").examples == examples


def test_the_probe_finds_a_judge_that_takes_the_first_label(project, model, manager, drain_jobs):
    def swayed(call):
        first = min((S, F), key=lambda label: call.prompt.index(f"- {label}"))
        return first if item_number(call) % 2 else simulated_judge(call)

    model.answer = swayed
    add_labelled(project, TRUTH)
    put_in_audit("t1")
    run_rubric(manager.access, "outcome", "Be strict.")
    drain_jobs()
    reply = manager.api.post("/admin/api/judge-position-bias", {"schema": "outcome"}).json()
    outcome = reply["schemas"]["outcome"]
    assert (reply["n_items_sampled"], len(model.calls), len(outcome["results"])) == (40, 80, 39)
    assert (outcome["flip_rate"], outcome["first_position_rate"], outcome["n_usable"]) == (0.5, 0.75, 40)
    report = report_of(manager)
    assert len(report["prompt_versions"]) == 1
    assert "changed 50% of its verdicts" in report["eval_cards"]["outcome"]["concerns"][-1]
    assert "of 40 verdicts changed" in manager.client.get(project.url("alignment")).content.decode()
