from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from sklearn.metrics import cohen_kappa_score

from annotation.filters import filter_items
from annotation.items import item_named
from annotation.labels import NewLabel, adjudicate, import_labels
from annotation.models import Exposure, Gold
from jobs.models import Job
from judging.alignment import counting, extensions, replies
from judging.alignment.extensions import Production
from judging.alignment.models import StoredTally
from judging.models import Prediction
from stats.figure import Figure
from tests.judging.scenes import F, S, add_labelled, add_verdicts, put_in_audit, report_of


@pytest.fixture(autouse=True)
def _no_audit(configure):
    configure(audit={"share": 0})


@pytest.fixture
def manager(person):
    return person("manager")


def page_of(person, path="/admin/judge-alignment", **params):
    reply = person.client.get(path, params)
    assert reply.status_code == 200
    return " ".join(unescape(reply.content.decode()).split())


def seen_by(person):
    seen = Exposure.objects.filter(member=person.member, kind="verdict")
    return set(seen.values_list("item__external_id", flat=True))


def test_the_json_has_potatos_fields(project, manager):
    add_labelled(project, [S, S, S, F, F, F, S, None])
    version = add_verdicts(project, [S, S, F, F, F, S, None, S], confidence=0.9)
    report = report_of(manager)
    outcome = report["per_schema"]["outcome"]
    assert (outcome["kappa"], outcome["agreement_rate"], outcome["n"]) == (0.333, 0.667, 6)
    assert outcome["interpretation"] == "Fair"
    assert outcome["confusion"] == {S: {S: 2, F: 1}, F: {S: 1, F: 2}}
    assert outcome["abstentions"] == 1
    assert outcome["per_class"][S]["precision"]["value"] == 0.667
    assert outcome["disagreements"][0] == {
        "instance_id": "t2",
        "human_label": S,
        "judge_label": F,
        "judge_confidence": 0.9,
        "reasoning": "Reason 2.",
        "shortened": False,
    }
    assert report["prompt_version"] == report["prompt_version_by_schema"]["outcome"] == version.public_id
    [listed] = report["prompt_versions"]
    assert (listed["n_predictions"], listed["kappa_by_schema"]) == (8, {"outcome": 0.333})
    assert report["kappa_trend"]["schema"] == report["eval_cards"]["outcome"]["schema"] == "outcome"
    assert manager.api.get(project.url("api-alignment")).json() == report


def test_with_nothing_to_compare_the_page_says_what_to_do(project, manager):
    outcome = report_of(manager)["per_schema"]["outcome"]
    assert (outcome["kappa"], outcome["interpretation"], outcome["n"]) == (None, "no overlap", 0)
    assert "Start labelling" in page_of(manager)
    add_labelled(project, [S])
    assert "Connect a model" in page_of(manager)


def test_one_label_throughout_has_no_kappa_and_no_grade(project, manager):
    add_labelled(project, [S] * 40)
    add_verdicts(project, [S] * 40)
    report = report_of(manager)
    outcome = report["per_schema"]["outcome"]
    assert (outcome["kappa"], outcome["interpretation"], outcome["agreement_rate"]) == (None, "n/a", 1)
    assert report["eval_cards"]["outcome"]["verdict"] == "not yet measured"
    assert outcome["reviewed"]["kappa"]["reason"] in page_of(manager)


def test_a_constant_judge_has_a_kappa_of_zero(project, manager):
    add_labelled(project, [S] * 9 + [F])
    add_verdicts(project, [S] * 10)
    outcome = report_of(manager)["per_schema"]["outcome"]
    assert (outcome["kappa"], outcome["agreement_rate"]) == (0, 0.9)


def test_a_tie_is_left_out(project, manager):
    [first, _] = add_labelled(project, [S, F])
    import_labels(project, [NewLabel(first, manager.member.pk, {"outcome": F})])
    add_verdicts(project, [S, F])
    outcome = report_of(manager)["per_schema"]["outcome"]
    assert (outcome["n"], outcome["n_unjudged"]) == (1, 0)


def test_likert_gets_a_weighted_kappa(project, configure, manager):
    configure(annotation_schemes=[{"annotation_type": "likert", "name": "quality", "size": 5}])
    gold, said = [1, 2, 4, 5, 5, 2, 1], [2, 2, 5, 5, 1, 1, 1]
    add_labelled(project, gold, scheme="quality")
    version = add_verdicts(project, said, scheme="quality")
    expected = cohen_kappa_score(gold, said, weights="quadratic", labels=[1, 2, 3, 4, 5])
    assert report_of(manager)["per_schema"]["quality"]["weighted_kappa"]["value"] == round(expected, 3)
    assert "Weighted kappa" in page_of(manager)
    cell = manager.api.get(
        project.url("api-version-items", version.public_id), {"gold": 5, "judged": 1}
    ).json()
    assert [row["instance_id"] for row in cell["results"]] == ["t4"]


def test_many_labels_and_only_abstentions_still_make_a_page(project, configure, manager):
    labels = [f"<topic {n}>" for n in range(25)]
    configure(annotation_schemes=[{"annotation_type": "select", "name": "topic", "labels": labels}])
    add_labelled(project, labels, scheme="topic")
    add_verdicts(project, [None] * 25, scheme="topic")
    assert "no usable verdict on any of 25" in page_of(manager)
    add_verdicts(project, labels[::-1], scheme="topic")
    assert "5 rarer labels are not drawn" in page_of(manager)
    assert b"<topic" not in manager.client.get(project.url("alignment")).content


def test_audit_members_count_but_are_not_listed_or_exposed(project, manager):
    add_labelled(project, [S, S, S, F])
    version = add_verdicts(project, [F, F, S, F])
    put_in_audit("t0")
    outcome = report_of(manager)["per_schema"]["outcome"]
    assert (outcome["n"], outcome["n_disagreements"], outcome["n_held_out"]) == (4, 2, 1)
    assert [row["instance_id"] for row in outcome["disagreements"]] == ["t1"]
    assert seen_by(manager) == {"t1"}
    for path in ("/admin/judge-alignment", project.url("workbench"), project.url("alignment-items", version)):
        page = page_of(manager, path)
        assert "1 more is held out" in page and "Reason 1." in page and "Reason 0." not in page
    assert "t0" not in seen_by(manager)
    assert [item.external_id for item in filter_items(manager.access, {"verdict": "disagrees"})] == ["t1"]


@pytest.mark.parametrize("route", ["alignment", "workbench"])
def test_a_page_of_disagreements_records_who_saw_them(project, person, route):
    add_labelled(project, [S, F])
    add_verdicts(project, [F, F])
    viewer = person("viewer")
    assert "Set gold" not in page_of(viewer, project.url(route))
    assert seen_by(viewer) == {"t0"}


def test_long_lists_go_on_in_further_pages(project, manager, monkeypatch):
    monkeypatch.setattr(replies, "MOST_DISAGREEMENTS", 2)
    add_labelled(project, [S] * 5)
    add_verdicts(project, [F] * 5)
    outcome = report_of(manager)["per_schema"]["outcome"]
    rest = manager.api.get(outcome["disagreements_next"]).json()
    names = [row["instance_id"] for row in outcome["disagreements"] + rest["results"]]
    assert names == ["t0", "t1", "t2", "t3", "t4"]


def test_blind_and_assisted_labels_are_told_apart(project, manager):
    add_labelled(project, [S, F] * 20)
    add_labelled(project, [S, F] * 20, start=40, saw_verdict=True)
    add_verdicts(project, [S, F, F, S] * 10 + [S, F] * 20)
    report = report_of(manager)
    outcome = report["per_schema"]["outcome"]
    assert (outcome["blind"]["agreement"]["value"], outcome["assisted"]["agreement"]["value"]) == (0.5, 1)
    assert outcome["assisted_gap"]["value"] == 0.5 and outcome["assisted_gap"]["low"] > 0
    assert report["eval_cards"]["outcome"]["agreement"]["kappa"] == 0
    assert "trust the blind figure" in page_of(manager)


def test_correcting_gold_moves_the_figures_but_not_the_blind_ones(project, manager):
    [first, second, _] = add_labelled(project, [S, S, F])
    version = add_verdicts(project, [F, S, F])
    reply = manager.client.post(
        project.url("alignment-pair", version, first), {"gold": F, "note": "It is right."}
    )
    assert "Corrected" in reply.content.decode()
    outcome = report_of(manager)["per_schema"]["outcome"]
    assert (outcome["agreement_rate"], outcome["blind"]["agreement"]["value"]) == (1, 0.667)
    assert (
        manager.client.post(project.url("alignment-pair", version, second), {"gold": "nope"}).status_code
        == 400
    )
    assert Gold.objects.get(item_id=second).value == S


def test_the_page_leads_with_production_when_the_audit_gives_it(project, manager, monkeypatch):
    add_labelled(project, [S, F])
    add_verdicts(project, [S, F])
    waiting = Figure.undefined("The audit has no labels.")
    monkeypatch.setattr(extensions, "production_figures", [lambda *_: Production(waiting, waiting, "/audit")])
    page = page_of(manager)
    assert "of 2 reviewed items" in page and "The audit has no labels." in page
    known = Production(Figure(0.27, 0.1, 0.4, 80), Figure(0.81, 0.74, 0.87, 80), "/audit")
    monkeypatch.setattr(extensions, "production_figures", [lambda *_: known])
    assert "agree on 81% (74–87%) of production traffic" in page_of(manager)
    assert report_of(manager)["eval_cards"]["outcome"]["verdict"] == "needs review"


def test_an_earlier_version_can_be_asked_for(project, manager):
    add_labelled(project, [S, F, S, F])
    add_verdicts(project, [S, F, F, F])
    other = add_verdicts(project, [S, F, S, F], judge="judge-b")
    report = report_of(manager, prompt_version=other.public_id)
    assert report["per_schema"]["outcome"]["kappa"] == 1
    assert (report["kappa_trend"]["series"], report["kappa_trend"]["direction"]) == ([0.5, 1], "improving")
    assert manager.api.get("/admin/judge-alignment?prompt_version=v_unknown").status_code == 404


@pytest.mark.parametrize(
    ("gold", "said", "confidence", "grade", "concern"),
    [
        ([S, F], [S, F], None, "not yet measured", None),
        ([S, F] * 20, [S, F] * 20, 0.95, "trustworthy", None),
        ([S, F] * 20, [S, F] * 20, 0.55, "use with caution", "confidence is off by 45 points"),
        ([S, F] * 25, [S, F] * 20 + [None] * 10, None, "use with caution", "no verdict on 20%"),
        ([S, F] * 20, [S, S, F, F] * 10, None, "needs review", "Kappa is 0.00"),
    ],
)
def test_the_card_grades_only_with_enough_items(project, manager, gold, said, confidence, grade, concern):
    add_labelled(project, gold)
    add_verdicts(project, said, confidence=confidence)
    card = report_of(manager)["eval_cards"]["outcome"]
    assert card["verdict"] == grade
    assert [concern in each for each in card["concerns"]] == ([True] if concern else [])


def test_agreement_on_a_reviewed_slice_does_not_make_a_judge_trustworthy(project, manager):
    add_labelled(project, [S, F] * 20 + [None] * 10)
    add_verdicts(project, [S, F] * 25)
    card = report_of(manager)["eval_cards"]["outcome"]
    assert (card["agreement"]["kappa"], card["verdict"]) == (1, "use with caution")
    assert "blind audit" in card["concerns"][0]


def test_the_card_finds_a_judge_that_likes_long_answers(project, manager):
    add_labelled(project, [S, S, S, S, F, F] * 10)
    add_verdicts(project, [S, F] * 30)
    Prediction.objects.filter(value=S).update(length=900)
    Prediction.objects.filter(value=F).update(length=100)
    bias = report_of(manager)["eval_cards"]["outcome"]["verbosity_bias"]
    assert (bias["positive_label"], bias["judge_length_gap"], bias["human_length_gap"]) == (S, 800, 0)
    assert "to longer items than people do" in bias["interpretation"]


def test_a_large_version_is_read_from_its_last_count_and_recounted(project, manager, monkeypatch, drain_jobs):
    monkeypatch.setattr(counting, "FEWEST_PAIRS_STORED", 2)
    monkeypatch.setattr(counting, "MOST_PAIRS_COUNTED", 3)
    add_labelled(project, [S, S, F, F])
    add_verdicts(project, [S, F, F, F])
    assert report_of(manager)["per_schema"]["outcome"]["counted_at"] is None
    adjudicate(manager.access, item_named("t1"), {"outcome": F})
    StoredTally.objects.update(counted_at=timezone.now() - timedelta(minutes=1))
    earlier = report_of(manager)["per_schema"]["outcome"]
    assert earlier["counted_at"] and earlier["kappa"] == 0.5
    drain_jobs()
    assert report_of(manager)["per_schema"]["outcome"]["kappa"] == 1


def test_a_version_is_counted_once_as_it_grows_large(project, manager, monkeypatch, drain_jobs):
    monkeypatch.setattr(counting, "MOST_PAIRS_COUNTED", 3)
    add_labelled(project, [S, S, F, F])
    add_verdicts(project, [S, F, F, F])
    for _ in range(2):
        counting.count_growing_versions()
        drain_jobs()
    assert Job.objects.filter(kind=counting.RECOUNT).count() == 1
    assert report_of(manager)["per_schema"]["outcome"]["counted_at"]


def test_queries_do_not_grow_with_items_or_versions(project, manager, monkeypatch):
    monkeypatch.setattr(extensions, "production_figures", [])

    def queries():
        with CaptureQueriesContext(connection) as captured:
            page_of(manager)
            report_of(manager)
        return len(captured)

    add_labelled(project, [S, F] * 15)
    add_verdicts(project, [F] * 30)
    queries()
    few = queries()
    add_labelled(project, [S, F] * 15, start=30)
    for judge in ("judge-a", "judge-b", "judge-c"):
        add_verdicts(project, [F] * 60, judge=judge)
    assert queries() == few


def test_filters_and_panels_show_what_the_judge_said(project, manager):
    [first, *_] = add_labelled(project, [S, F, S, S])
    version = add_verdicts(project, [F, S, None])

    def names(**params):
        return sorted(item.external_id for item in filter_items(manager.access, params))

    assert names(judge="outcome:failure") == ["t0"]
    assert (names(verdict="abstained"), names(verdict="none")) == (["t2"], ["t3"])
    assert names(version=version.public_id) == ["t0", "t1", "t2"]
    assert "of 2 reviewed items" in page_of(manager, project.url("overview"))
    assert seen_by(manager) == set()
    assert "Reason 0." in page_of(manager, project.url("item", first))
    assert seen_by(manager) == {"t0"}


def test_outsiders_and_annotators_are_kept_out(project, make_project, person):
    [item] = add_labelled(project, [S])
    version = add_verdicts(project, [F])
    outsider, annotator = person("manager", make_project(org="other")), person("annotator")
    paths = [
        *(project.url(name) for name in ("alignment", "workbench", "api-alignment", "api-versions")),
        *(project.url(name, version) for name in ("alignment-items", "api-version-items")),
        project.url("alignment-pair", version, item),
    ]
    for path in paths:
        assert (outsider.client.get(path).status_code, annotator.client.get(path).status_code) == (404, 403)
    assert outsider.api.get("/admin/judge-alignment", {"prompt_version": version}).status_code == 404
    assert person("viewer").client.post(paths[-1], {"gold": F}).status_code == 403
