import pytest

from judging.models import PromptVersion
from judging.versions import current_version
from judging.workbench.comparison import Group, PairedTest
from tenancy.models import Activity
from tests.fakes.llm import Fault
from tests.judging.scenes import F, S, add_labelled, add_verdicts, item_number, put_in_audit, report_of


def rubric_now(project):
    return current_version(project, "outcome").rubric


def test_an_edit_becomes_current_when_its_run_ends(project, judged, manager, drain_jobs):
    reply = manager.api.post(project.url("api-rubric-run"), {"rubric": "Be strict.", "note": "Stricter"})
    assert (reply.status_code, rubric_now(project)) == (202, "Be lenient.")
    assert "Be strict." in manager.client.get(project.url("workbench")).content.decode()
    drain_jobs()
    old, new = manager.api.get(project.url("api-versions")).json()["results"]
    assert (old["current"], old["mean_kappa"], new["current"], new["mean_kappa"]) == (False, 0.5, True, 1)
    assert (new["author"], new["note"]) == (manager.member.name, "Stricter")
    comparison = manager.api.get(project.url("api-comparison")).json()
    assert (comparison["fixed"], comparison["broke"], comparison["conclusion"]) == (10, 0, "better")


def test_an_earlier_version_can_be_made_current_without_a_call(project, judged, model, manager, drain_jobs):
    first = current_version(project, "outcome")
    manager.api.post(project.url("api-rubric-run"), {"rubric": "Be strict."})
    drain_jobs()
    model.calls.clear()
    assert manager.api.post(project.url("api-make-current", first)).json()["current"]
    drain_jobs()
    assert (report_of(manager)["per_schema"]["outcome"]["kappa"], model.calls) == (0.5, [])
    assert Activity.objects.filter(action="rubric.current").count() == 3


def test_a_trial_judges_a_few_and_measures_nothing(project, judged, model, manager, drain_jobs):
    put_in_audit("t0", "t1")
    trial = manager.api.post(project.url("api-trials"), {"rubric": "Be strict."}).json()
    drain_jobs()
    asked = {item_number(call) for call in model.calls}
    assert len(asked) == 10 and not asked & {0, 1}
    items = manager.api.get(project.url("api-trial", trial["id"])).json()["items"]
    assert [item["change"] for item in items] == ["fixed"] * 5 + [None] * 5
    report = report_of(manager)
    assert rubric_now(project) == "Be lenient."
    assert (report["prompt_versions"][-1]["mean_kappa"], report["kappa_trend"]["series"]) == (None, [0.5])
    comparison = manager.api.get(project.url("api-comparison"), {"after": trial["prompt_version"]}).json()
    assert (comparison["p_value"], comparison["conclusion"]) == (None, "no evidence yet")
    assert manager.api.post(project.url("api-make-current", trial["prompt_version"])).status_code == 400

    manager.api.post(project.url("api-rubric-run"), {"rubric": "Be strict.", "note": "Explained late"})
    drain_jobs()
    latest = report_of(manager)["prompt_versions"][-1]
    assert (len(model.calls), latest["mean_kappa"], latest["note"]) == (40, 1, "Explained late")


def test_pricing_a_rubric_stores_nothing(project, judged, manager):
    def calls(rubric):
        return manager.api.post(project.url("api-rubric-estimate"), {"rubric": rubric}).json()["calls"]

    assert (calls("Be lenient."), calls("Be strict."), PromptVersion.objects.count()) == (0, 40, 1)


def test_a_refused_run_keeps_what_was_typed(project, judged, configure, model, manager):
    configure(ai_budget={"cap_calls": 45})
    reply = manager.client.post(project.url("workbench"), {"rubric": "Be <strict>.", "run": "1"})
    assert reply.status_code == 402 and "Be &lt;strict&gt;.</textarea>" in reply.content.decode()
    assert (PromptVersion.objects.count(), model.calls) == (1, [])


def test_a_run_that_stops_short_says_why_and_keeps_its_rubric(project, judged, model, manager, drain_jobs):
    def page():
        return manager.client.get(project.url("workbench")).content.decode()

    model.answer = lambda call: Fault.NO_QUOTA
    job = manager.api.post(project.url("api-rubric-run"), {"rubric": "Be strict."}).json()["id"]
    drain_jobs()
    assert "Paused" in page() and "Be strict.</textarea>" in page()
    manager.api.post(project.url("api-job-cancel", job))
    assert "Cancelled" in page() and "Be strict.</textarea>" in page()
    assert rubric_now(project) == "Be lenient."


def test_running_without_a_model_leads_to_the_connection_form(project, manager):
    add_labelled(project, [S, F])
    reply = manager.client.post(project.url("workbench"), {"rubric": "Be strict.", "run": "1"})
    assert reply.url == project.url("judge-connection")


def test_versions_are_compared_on_the_items_that_both_judged(project, configure, manager):
    configure(audit={"share": 0})
    add_labelled(project, [S, F] * 5)
    before = add_verdicts(project, [F, S, S, F, S, F])
    after = add_verdicts(project, [S, F, None, S, S, F, S, F, S, F], judge="judge-b")
    put_in_audit("t1")
    versions = {"before": before, "after": after}
    comparison = manager.api.get(project.url("api-comparison"), versions).json()
    assert (comparison["n"], comparison["fixed"], comparison["broke"]) == (6, 2, 2)
    assert comparison["agreement_before"]["n"] == comparison["agreement_after"]["n"] == 5
    assert (comparison["on_audit"]["n"], comparison["on_audit"]["fixed"]) == (1, 1)

    def listed(show):
        results = manager.api.get(project.url("api-comparison-items"), versions | {"show": show}).json()[
            "results"
        ]
        return [row["after"]["instance_id"] for row in results]

    assert (listed("fixed"), listed("broke")) == (["t0"], ["t2", "t3"])


@pytest.mark.parametrize(
    ("fixed", "broke", "words"),
    [(6, 0, "better"), (0, 6, "worse"), (5, 0, "no evidence yet"), (0, 0, "no evidence yet")],
)
def test_the_paired_test_in_words(fixed, broke, words):
    assert PairedTest([Group(S, F, S, False, fixed), Group(S, S, None, False, broke)]).conclusion == words


def test_viewers_change_nothing(project, judged, person):
    viewer = person("viewer")
    for page in ("workbench", "workbench-act", "workbench-price"):
        assert (
            viewer.client.post(project.url(page), {"rubric": "Mine.", "propose": "few_shot"}).status_code
            == 403
        )
    assert PromptVersion.objects.count() == 1
