import json
from collections import Counter

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from annotation.items import delete_items
from annotation.models import Item, Label
from calibration.studies.lane import open_studies
from calibration.studies.models import SampledItem, Study, StudyAnswer
from calibration.studies.phases import report_labelled_studies
from calibration.studies.report.build import build_report
from calibration.studies.sampling import allocate
from calibration.studies.settings import CalibrationSettings
from judging.models import Connection
from judging.settings import JudgeSettings
from judging.versions import current_version, working_version
from tenancy.errors import Refused
from tenancy.sections import update_config
from tests.fakes.llm import KEY, Fault


def answered(study):
    return set(StudyAnswer.objects.filter(study=study).values_list("item__external_id", flat=True))


def test_the_cost_comes_first_and_a_repeat_is_free(lab, configure):
    configure(ai_budget={"prices": {"judge-a": [1, 2]}})
    lab.items(4)
    model = lab.model()
    study = lab.post(k_samples=3).json()["id"]
    cost = lab.get("api-study-cost", study)["per_model"]["judge-a"]
    assert (lab.phase(study), cost["calls"], model.requests) == ("setup", 12, 0) and cost["cost_usd"] > 0
    start = lab.project.url("api-study-start", study)
    assert lab.manager.api.post(start).json()["phase"] == "generating"
    assert lab.manager.api.post(start).status_code == 409
    lab.drain()
    assert (lab.phase(study), model.requests) == ("human-calibration", 12)
    assert len(answered(lab.run(k_samples=3))) == 4 and model.requests == 12
    lab.run(k_samples=3, prompt="Be strict.")
    assert model.requests == 24


def test_a_study_over_the_cap_is_not_started(lab, configure):
    configure(ai_budget={"cap_calls": 3})
    lab.items(4)
    lab.model()
    assert lab.post(start=True).status_code == 402
    assert not Study.objects.exists()


def test_a_study_waits_out_an_outage(lab):
    lab.items(6)
    lab.model(lambda call: Fault.OVERLOADED if 2 <= call.number < 26 else "success")
    assert lab.phase(lab.run(models=[lab.judge(concurrency=1)])) == "human-calibration"
    assert list(StudyAnswer.objects.values_list("value", flat=True)) == ["success"] * 6


def test_a_refused_key_pauses_the_study_and_stores_nothing_false(lab):
    lab.items(6)
    model = lab.model(lambda call: "success" if call.number < 2 else Fault.BAD_KEY)
    study = lab.run(models=[lab.judge(concurrency=1)])
    state = lab.get("api-study", study)
    assert (state["phase"], state["job"]["status"], len(answered(study))) == ("generating", "paused", 2)
    progress = lab.manager.api.get("/judge_calibration/progress").json()
    assert progress["error"] and not progress["generating"]
    assert lab.manager.api.post("/judge_calibration/report").status_code == 409

    model.answer = lambda call: "success"
    lab.manager.api.post(lab.project.url("api-study-start", study))
    lab.drain()
    assert lab.phase(study) == "human-calibration"
    assert list(StudyAnswer.objects.values_list("value", flat=True)) == ["success"] * 6


def test_a_cancelled_study_can_go_on(lab):
    lab.items(3)
    lab.model()
    study = lab.post(start=True).json()
    lab.manager.client.post(lab.project.url("job-progress", study["job"]["id"]))
    assert "Continue the study" in lab.manager.client.get(study["url"]).text
    lab.manager.client.post(study["url"], {"action": "start"})
    lab.drain()
    assert lab.phase(study["id"]) == "human-calibration"


@pytest.mark.parametrize(
    "prompt", ["", "Rate it. {labels}", 'Use {"a": 1}, {other} and {text}. {description}']
)
def test_the_item_is_always_sent_and_other_braces_stay_text(lab, prompt):
    lab.store([{"id": "t0", "text": "An item with {labels} in it"}])
    model = lab.model()
    lab.run(prompt=prompt)
    [call] = model.calls
    assert call.prompt.count("An item with {labels} in it") == 1
    assert prompt.partition("{text}")[0].removesuffix("{labels}") in call.prompt


def test_items_are_a_seeded_random_choice(lab):
    lab.items(40)
    lab.model()
    ten = answered(lab.run(max_items=10, fraction=0.9))
    assert len(ten) == 10 and ten != {f"t{n}" for n in range(10)}
    assert answered(lab.run(fraction=0.25)) == ten
    assert answered(lab.run(max_items=20)) > ten
    assert answered(lab.run(max_items=10, sampling={"seed": 1})) != ten


def test_unequal_strata_are_weighted(lab):
    lab.items(100, kind=lambda n: "rare" if n < 2 else "common")
    lab.label("a", {f"t{n}": "failure" if n < 2 else "success" for n in range(100)})
    lab.model()
    report = lab.report(
        lab.run(sampling={"strategy": "Stratified", "stratify_by": "kind", "sample_size": 10})
    )
    assert report["strata"] == [{"items": 98, "sampled": 9}, {"items": 2, "sampled": 1}]
    outcome = report["schemas"]["outcome"]
    assert outcome["weighted"] and outcome["per_model"]["judge-a"]["accuracy"] == 0.98
    assert "stratified by kind" in report["methods"] and "weighted" in report["methods"]


def test_strata_default_to_the_first_models_answer_and_small_ones_are_pooled(lab):
    lab.items(40, serial=str)
    lab.model(lambda call: "failure" if call.item.split()[-1][-1] == "0" else "success")
    study = lab.run(sampling={"strategy": "stratified", "sample_size": 10})
    sampled = SampledItem.objects.filter(study=study).values("item")
    votes = StudyAnswer.objects.filter(study=study, item__in=sampled).values_list("value", flat=True)
    assert Counter(votes) == {"success": 9, "failure": 1}
    study = lab.run(sampling={"strategy": "stratified", "stratify_by": "serial", "sample_size": 10})
    assert Study.objects.get(pk=study).strata == [1, 1, 1, 1, 36]
    assert SampledItem.objects.filter(study=study).count() == 10


@given(st.lists(st.integers(1, 500), min_size=1, max_size=12), st.data())
def test_quotas_fill_the_sample_exactly(sizes, data):
    total = data.draw(st.integers(len(sizes), sum(sizes)))
    quotas = allocate(sizes, total)
    assert sum(quotas) == total
    assert all(1 <= quota <= size for quota, size in zip(quotas, sizes, strict=True))
    assert all(quota < total * size / sum(sizes) + 1 for quota, size in zip(quotas, sizes, strict=True))


def test_gold_is_the_earliest_blind_label_or_the_majority(lab):
    lab.items(2)
    lab.label("zed", {"t0": "failure", "t1": "failure"})
    lab.label("amy", {"t0": "success", "t1": "success"})
    lab.label("bob", {"t0": "success"})
    lab.model()
    single, majority = (
        lab.report(lab.run(human={"gold": gold}))["schemas"]["outcome"] for gold in ("single", "majority")
    )
    assert (single["n_gold"], single["per_model"]["judge-a"]["accuracy"]) == (2, 0)
    assert (majority["n_gold"], majority["n_tied"], majority["per_model"]["judge-a"]["accuracy"]) == (1, 1, 1)


def test_one_model_at_two_temperatures_is_two_judges_and_both_are_warned_of(lab):
    lab.items(3)
    lab.label("a", {f"t{n}": "success" for n in range(3)})
    lab.model(rejects=["temperature"])
    reply = lab.post(
        models=[lab.judge(temperature=0), lab.judge(temperature=1)], k_samples=2, start=True
    ).json()
    assert reply["models"] == ["judge-a (t=0)", "judge-a (t=1)"]
    assert [warning[:33] for warning in reply["warnings"]] == ["judge-a (t=0) is asked 2 times at"]
    lab.drain()
    warnings = " ".join(lab.report(reply["id"])["warnings"])
    assert "ignored the temperature of judge-a (t=1)" in warnings
    assert "samples of judge-a (t=1) never varied" in warnings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": []}, "models is required"),
        ({"schemas": ["outcom"]}, "Did you mean 'outcome'"),
        ({"fraction": 1.5}, "fraction"),
        ({"k_sample": 3}, "Did you mean 'k_samples'"),
        ({"sampling": {"strategy": "stratified", "stratify_by": "knd"}}, "Did you mean 'kind'"),
        ({"output": {"files": {"labels": "../x"}}}, "without a folder"),
    ],
)
def test_mistakes_are_refused_with_their_cause(lab, settings, cause):
    lab.items(2, kind=str)
    lab.model()
    reply = lab.post(**settings)
    assert reply.status_code == 400 and cause in reply.json()["error"]
    assert not Study.objects.exists() and not Connection.objects.exists()


def test_the_same_judge_twice_is_refused(lab):
    lab.items(1)
    lab.model()
    assert "twice" in lab.post(models=[lab.judge(), lab.judge(timeout=5)]).json()["error"]


def test_the_project_file_is_checked_at_load_and_keeps_no_key(lab, configure):
    lab.model()
    warnings = configure(
        judge_calibration={"enabled": True, "models": [lab.judge(temperature=0)], "state_dir": "x"}
    )
    assert len(warnings) == 1 and "temperature 0" in warnings[0]
    assert KEY not in json.dumps(lab.project.config)
    with pytest.raises(Refused, match="no scheme 'nope'"):
        configure(judge_calibration={"schemas": ["nope"]})


def test_potatos_routes(lab, configure, person):
    api = lab.manager.api
    lab.items(4)
    assert api.post("/judge_calibration/run").json()["errors"][0].startswith("models is required")
    model = lab.model()
    configure(judge_calibration={"enabled": True, "models": [lab.judge()], "k_samples": 5})
    status = api.get("/judge_calibration/status").json()
    assert (status["enabled"], status["phase"], status["models"]) == (True, "setup", ["judge-a"])
    assert api.get("/judge_calibration/admin").status_code == 200
    assert person("annotator").api.get("/judge_calibration/results").status_code == 403

    started = api.post("/judge_calibration/run", {"k_samples": 2}).json()
    assert (
        started["started"] and started["progress"]["generating"] and started["progress"]["total_units"] == 4
    )
    assert api.post("/judge_calibration/run").status_code == 409
    lab.drain()
    api.post("/judge_calibration/run", {"k_samples": 2})
    progress = api.get("/judge_calibration/progress").json()
    assert (progress["phase"], progress["done_units"], Study.objects.count()) == ("human-calibration", 4, 1)
    assert api.get("/judge_calibration/report").status_code == 404

    lab.work(person("annotator"), 2)
    built = api.post("/judge_calibration/report").json()
    assert built["built"] and built["report"]["schemas"]["outcome"]["n_gold"] == 2
    assert (built["report"]["n_labeled_items"], model.requests) == (4, 8)
    for client in (api, lab.manager.client):
        assert "Only 2 of the 4 sampled items" in client.get("/judge_calibration/report").text
    results = json.loads(api.get("/judge_calibration/results?model=judge-a&instance_id=t1").getvalue())
    assert results["count"] == 1
    assert results["results"] == [
        {
            "model": "judge-a", "instance_id": "t1", "schema_name": "outcome", "annotation_type": "radio",
            "modal_label": "success", "confidence": 1, "k": 2, "samples": ["success"] * 2,
            "per_label_confidence": {"success": 1}, "study": progress["study"],
        }
    ]  # fmt: skip


def test_labelling_that_was_ended_early_can_go_on(lab, person):
    lab.items(3)
    lab.model()
    study = lab.run()
    empty = lab.manager.api.post(lab.project.url("api-study-report", study)).json()["report"]
    assert empty["recommendation"]["trust"] == "unknown"
    assert "Serve the rest" in lab.manager.client.get(lab.project.url("study", study)).text
    lab.label("meanwhile", {"t0": "success"})
    assert (
        lab.manager.api.post(lab.project.url("api-study-reopen", study)).json()["phase"]
        == "human-calibration"
    )
    lab.drain()
    assert len(lab.work(person("annotator"), 5)) == 2
    lab.drain()
    assert lab.report(study)["schemas"]["outcome"]["n_gold"] == 3


def test_deleting_the_last_waiting_item_ends_the_study_and_deleting_the_study_keeps_labels(lab):
    lab.items(2)
    lab.label("a", {"t0": "success"})
    lab.model()
    study = lab.run()
    delete_items(lab.project, [Item.objects.get(external_id="t1").pk])
    report_labelled_studies()
    lab.drain()
    assert lab.report(study)["n_calibration_sample"] == 1
    assert lab.manager.api.delete(lab.project.url("api-study", study)).status_code == 204
    assert (StudyAnswer.objects.count(), Label.objects.count()) == (0, 1)


def test_a_project_without_a_study_pays_no_query(project, django_assert_num_queries):
    open_studies(project)
    with django_assert_num_queries(0):
        assert open_studies(project) == ()


@pytest.fixture
def finished(lab):
    lab.items(4)
    lab.label("a", {"t0": "success", "t1": "success", "t2": "failure", "t3": "failure"})
    lab.model(lambda call: "failure" if "Item 3" in call.item else "success")
    return lab.run(models=[lab.judge(), lab.judge("<b>judge-b</b>")], prompt="Be strict. {text}", k_samples=2)


def test_the_chosen_model_becomes_the_judge_with_its_prompt(lab, finished):
    page = lab.manager.client.post(lab.project.url("study", finished), {"judge": "judge-a"}, follow=True)
    assert page.text.count("The project's judge") == 1
    lab.project.refresh_from_db()
    version = current_version(lab.project, "outcome")
    assert (version.judge, version.prompt, version.private) == ("judge-a", "Be strict. {text}", False)
    assert working_version(lab.project, "outcome") == version
    assert JudgeSettings.of(lab.project).model.identity == version.model


def test_a_count_in_the_matrix_lists_its_items(lab, finished):
    link = f"{lab.project.url('items')}?study_cell={finished}.0.0.1.0"
    assert link in lab.manager.client.get(lab.project.url("study", finished)).text
    listed = lab.get("api-items", study_cell=f"{finished}.0.0.1.0")["results"]
    assert [item["id"] for item in listed] == ["t2"]


def test_the_html_report_stands_alone_and_holds_no_key(lab, finished):
    html, as_json = (
        lab.manager.client.get(lab.project.url("study-file", finished, name)).getvalue().decode()
        for name in ("report.html", "report.json")
    )
    assert not any(part in html for part in ("<script", "src=", 'href="/', "url(", 'as-icon"', "<b>judge-b"))
    assert "&lt;b&gt;judge-b" in html and json.loads(as_json)["n_models"] == 2
    assert KEY not in html + as_json


def test_the_command_writes_where_the_operator_said_and_no_tenant_can_change_that(
    lab, configure, finished, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    configure(judge_calibration={"output": {"dir": "out", "files": {"labels": "answers.jsonl"}}})
    elsewhere = {"dir": str(tmp_path / "elsewhere"), "files": {"report_json": "manage.py"}}
    [warning] = update_config(
        lab.project, {"judge_calibration": {"output": elsewhere}}, actor=lab.manager.member
    )
    assert "only load_project can set it" in warning
    assert lab.post(output=elsewhere, start=True).json()["warnings"] == [warning]
    lab.drain()
    assert CalibrationSettings.of(lab.project).judge_calibration.output.dir == "out"

    call_command("write_study", org="acme", project="agent")
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*"))
    assert written == ["out/answers.jsonl", "out/report.html", "out/report.json"]
    assert len((tmp_path / "out/answers.jsonl").read_text().splitlines()) == 4
    with pytest.raises(CommandError, match="no such study"):
        call_command("write_study", org="acme", project="agent", study=10**9)


def test_roles_and_other_tenants(lab, finished, person, make_project):
    viewer, annotator = person("viewer"), person("annotator")
    other = make_project(org="other")
    outsider = person("manager", project=other)
    for route in ("api-study", "api-study-report", "api-study-results"):
        url = lab.project.url(route, finished)
        assert [each.api.get(url).status_code for each in (viewer, annotator, outsider)] == [200, 403, 404]
        assert outsider.api.get(other.url(route, finished)).status_code == 404
    for route in ("start", "report", "reopen", "step-aside", "judge"):
        assert viewer.api.post(lab.project.url(f"api-study-{route}", finished)).status_code == 403
    assert "Make it the judge" not in viewer.client.get(lab.project.url("study", finished)).text


def test_spans_are_found_from_quotes_clustered_and_kept_apart_by_field(lab, configure):
    configure(
        annotation_schemes=[
            {"annotation_type": "span", "name": "s", "labels": ["x"], "target_field": "text"}
        ],
        instance_display={"fields": [{"key": "text", "type": "text"}, {"key": "reply", "type": "text"}]},
    )
    lab.store([{"id": "t0", "text": "🚀 alpha beta gamma", "reply": "- delta epsilon"}])
    # The person's second span has the offsets of the model's first, but in another field.
    marked = [{"start": 13, "end": 18, "label": "x"}, {"start": 2, "end": 12, "label": "x", "field": "reply"}]
    lab.label("a", {"t0": marked}, "s")
    quotes = [["alpha beta", "gamma"], ["alpha beta", "gamma"], ["alpha bet"], ["epsilon"]]
    lab.model(lambda call: [{"text": text, "label": "x"} for text in quotes[call.number]])
    study = lab.run(k_samples=4)
    assert lab.get("api-study-results", study)["results"][0]["modal_label"] == [
        {"start": 2, "end": 12, "label": "x", "confidence": 0.75},
        {"start": 13, "end": 18, "label": "x", "confidence": 0.5},
    ]
    found = lab.report(study)["schemas"]["s"]["per_model"]["judge-a"]
    assert (found["tp"], found["fp"], found["fn"]) == (1, 1, 1)
    assert found["calibration"]["brier"] == (0.75**2 + 0.5**2) / 2


def test_labels_that_a_queue_picked_cannot_vouch_for_a_judge(lab):
    lab.items(80)
    truth = {f"t{n}": "success" if n % 2 else "failure" for n in range(80)}
    lab.label("a", dict(list(truth.items())[:40]))
    lab.model(lambda call: truth[f"t{call.item.split()[-1]}"])
    study = lab.run()
    early = lab.manager.api.post(lab.project.url("api-study-report", study)).json()["report"]
    assert (early["ranking"][0]["score"], early["recommendation"]["trust"]) == (1, "unknown")
    lab.label("a", truth)
    assert "newer than this report" in lab.manager.client.get(lab.project.url("study", study)).text
    whole = lab.manager.api.post(lab.project.url("api-study-report", study)).json()["report"]
    assert whole["recommendation"]["verdict"] == "Trust judge-a."


def test_labels_that_come_while_the_report_is_built_are_in_it(lab, monkeypatch):
    """The first person's import starts the report, and the second's follows at once."""
    lab.items(2)
    lab.model()
    study = lab.run()
    lab.label("first", {"t0": "success", "t1": "success"})

    def overtaken(study):
        built = build_report(study)
        lab.label("second", {"t0": "success", "t1": "failure"})
        return built

    monkeypatch.setattr("calibration.studies.report.build.build_report", overtaken)
    lab.drain()
    assert lab.report(study)["human"]["n_labels"] == 4
