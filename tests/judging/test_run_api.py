import pytest

from annotation.models import Item
from judging.models import Prediction, PromptVersion
from judging.versions import current_version
from tenancy.outbound import allow_address
from tests.fakes.llm import KEY
from tests.judging.runs import add_items, run_out

RUN = "/admin/api/judge-alignment/run"


@pytest.fixture
def api(person, monkeypatch):
    # No worker is running, so the wait does its work.
    monkeypatch.setattr("judging.runs.api.await_job", run_out)
    return person().api


def test_only_a_full_run_makes_its_rubric_current(project, connect, api):
    connect()
    add_items(project, 5)
    first = api.post(RUN).json()
    assert (first["judged"], first["failed"], first["estimated_cost"]["n_items"]) == (5, 0, 5)
    trial = api.post(RUN, {"rubrics": {"outcome": "Be strict."}, "max_per_schema": 2}).json()
    assert trial["judged"] == 2 and current_version(project, "outcome").public_id == first["prompt_version"]
    full = api.post(RUN, {"rubrics": {"outcome": "Be strict."}, "max_per_schema": 200}).json()
    assert (full["calls"], full["cached"]) == (3, 2)
    assert current_version(project, "outcome").public_id == full["prompt_version"] == trial["prompt_version"]
    assert api.post(RUN).json()["prompt_version"] == full["prompt_version"]
    assert api.get(full["progress_url"]).json()["status"] == "done"


def test_a_first_run_fills_the_report_though_it_is_cut_short(project, connect, api):
    connect()
    add_items(project, 5)
    first = api.post(RUN, {"rubrics": {"outcome": "Be strict."}, "max_per_schema": 2}).json()
    report = api.get("/admin/judge-alignment").json()
    assert (report["prompt_version"], report["per_schema"]["outcome"]["n"]) == (first["prompt_version"], 2)


def test_refusals(project, connect, configure, api, person):
    assert api.post(RUN).json()["connect_url"] == project.url("judge-connection")
    connect()
    add_items(project, 5)
    assert person("annotator").api.post(RUN).status_code == 403
    assert "Did you mean 'outcome'" in api.post(RUN, {"rubrics": {"outcom": "x"}}).json()["error"]
    configure(ai_budget={"cap_usd": 0.001, "prices": {"fake": [5, 5]}})
    refused = api.post(RUN, {"rubrics": {"outcome": "Costly."}})
    assert refused.status_code == 402
    assert refused.json().items() >= {"cap_usd": 0.001, "spent_usd": 0, "ran": False}.items()
    cost = api.get("/admin/api/ai-cost").json()
    assert cost["spent"]["cost_usd"] == 0 and cost["next_judge_run"]["cost_usd"] > 0.001
    assert not PromptVersion.objects.exists()


def test_connecting_a_model_and_judging_the_backlog(project, fake_model, api, drain_jobs):
    model = fake_model(lambda call: "yes" if "2 + 2" in call.item else "failure", rejects=["temperature"])
    settings = {"model": "fake-judge", "base_url": model.url, "api_key": KEY}
    assert "private address" in api.post(project.url("api-judge-model-test"), settings).json()["message"]
    allow_address(project.organisation, model.url)
    tested = api.post(project.url("api-judge-model-test"), settings).json()
    assert (tested["ok"], tested["rejected_parameters"]) == (True, ["temperature"])
    saved = api.put(project.url("api-judge-model"), settings)
    assert saved.json()["model"]["has_key"] and KEY not in saved.text

    add_items(project, 40, label=None)
    backlog = {"over": "backlog", "share": 0.5, "max_items": 10}
    assert "needs a cap" in api.post(project.url("api-judge-estimate"), backlog).json()["refusal"]
    assert api.put(project.url("api-judge-budget"), {"cap_calls": 21}).json()["spent"]["calls"] == 1
    assert api.post(project.url("api-judge-runs"), backlog).status_code == 202
    drain_jobs()
    assert api.get(project.url("api-judge-runs")).json()["results"][0]["calls"] == 10
    assert api.put(project.url("api-judge-arrivals"), {"enabled": True}).json()["enabled"]
    assert api.delete(project.url("api-judge-model-key")).status_code == 204
    assert not api.get(project.url("api-judge-model")).json()["model"]["has_key"]


def test_importing_verdicts(project, api):
    add_items(project, 3)
    good = {
        "item": "t0",
        "judge": "first",
        "scheme": "outcome",
        "samples": ["Failure", "failure", None, "success"],
    }
    rows = [
        good,
        good | {"item": "t1", "samples": ["success"], "confidence": 0.7, "reasoning": "a\x00b"},
        good | {"item": "t2", "samples": [None]},
        good | {"judge": "second", "samples": ["success"]},
        good | {"item": "t9"},
        good | {"samples": ["fail"]},
        good | {"samples": []},
    ]
    reply = api.post(project.url("api-verdicts"), rows).json()
    assert (reply["created"], [each["row"] for each in reply["rejected"]]) == (4, [5, 6, 7])
    first = current_version(project, "outcome")
    said = (
        Prediction.objects.filter(version=first)
        .order_by("item")
        .values_list("value", "confidence", "reasoning")
    )
    assert list(said) == [("failure", 0.5, ""), ("success", 0.7, "a\ufffdb"), (None, None, "")]
    assert first.judge == "first"
    assert Item.objects.get(external_id="t0").signals["judge"]["outcome"]["label"] == "failure"

    again = api.post(project.url("api-verdicts"), [rows[1], good | {"samples": ["success"]}]).json()
    assert (again["created"], again["updated"], again["unchanged"]) == (0, 1, 1)
