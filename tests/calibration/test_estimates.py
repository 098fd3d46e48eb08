from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.models import F
from sklearn.metrics import accuracy_score, cohen_kappa_score

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Exposure, Item
from annotation.queue import next_assignment, skip
from calibration.estimates import snapshots
from calibration.estimates.models import EstimateSnapshot
from judging.imports import import_verdicts
from tests.calibration import simulation as sim

TRAFFIC = range(600)


@pytest.fixture
def manager(project, configure, person):
    configure(triage={})
    sim.arrive(project, TRAFFIC)
    return person()


def estimates(manager, scheme="outcome", **query):
    reply = manager.api.get(manager.access.project.url("api-estimates"), query)
    assert reply.status_code == 200, reply.text
    return reply.json()[scheme]


def pass_rate(names):
    return sum(sim.truth(name) == "success" for name in names) / len(names)


def audited():
    return [item.external_id for item in Item.objects.filter(audit_member=True, has_blind_label=True)]


def test_without_labels_every_figure_is_null_with_a_reason(manager):
    found = estimates(manager)
    assert (found["n_audit"], found["n_not_covered"], found["tighter"]) == (0, 600, None)
    for figure in (found["kappa"], *found["rates"].values()):
        assert figure["value"] is None
        assert figure["reason"]


def test_worst_first_review_misleads_and_the_audit_does_not(manager, person):
    sim.review(person("annotator").access, 100)
    found, true_rate = estimates(manager), pass_rate(sim.names(TRAFFIC))
    assert found["n_audit"] >= 20
    assert found["reviewed_rates"]["success"] < true_rate - 0.3
    assert found["rates"]["success"]["low"] < true_rate < found["rates"]["success"]["high"]
    assert found["tighter"]["more_labels"] > 0


def test_the_rate_is_post_stratified_on_the_judge(project, manager):
    sim.audit(project, manager.member, 100)
    alone = estimates(manager)["rates"]["success"]
    sim.judge(project, TRAFFIC)
    found, sample = estimates(manager), audited()
    said = {name: sim.verdict("judge-a", name) for name in sim.names(TRAFFIC)}
    shares = {label: list(said.values()).count(label) / 600 for label in sim.OTHER}
    by_hand = sum(
        share * pass_rate([n for n in sample if said[n] == label]) for label, share in shares.items()
    )
    rate = found["rates"]["success"]
    assert alone["value"] == pytest.approx(pass_rate(sample))
    assert rate["value"] == pytest.approx(by_hand)
    assert rate["high"] - rate["low"] < 0.85 * (alone["high"] - alone["low"])
    assert found["raw_rates"] == pytest.approx(shares)
    pairs = [sim.truth(name) for name in sample], [said[name] for name in sample]
    assert found["kappa"]["value"] == pytest.approx(cohen_kappa_score(*pairs))
    assert not Exposure.objects.exists()


def test_other_judges_verdicts_change_nothing(project, manager):
    sim.audit(project, manager.member, 100)
    sim.judge(project, TRAFFIC)
    before = estimates(manager)
    sim.judge(project, range(200), ["judge-b", "judge-c"])
    after = estimates(manager)
    assert (after["n_items"], after["rates"]) == (600, before["rates"])


def test_a_judge_run_only_on_labelled_items_gives_kappa_but_corrects_nothing(project, manager, person):
    sim.review(person("annotator").access, 60)
    before = estimates(manager)
    sim.judge(project, [int(item.external_id[1:]) for item in Item.objects.filter(labelled=1)])
    after = estimates(manager)
    assert (after["rates"], after["judge"]["corrects"]) == (before["rates"], False)
    assert after["kappa"]["n"] == after["n_audit"]


def test_verdicts_on_a_chosen_few_give_no_kappa(project, manager):
    sim.audit(project, manager.member, 100)
    first = Item.objects.filter(audit_member=True).earliest("audit_draw").external_id
    sim.judge(project, [int(name[1:]) for name in audited() if sim.truth(name) != sim.truth(first)])
    assert "no verdict" in estimates(manager)["kappa"]["reason"]


def test_skips_and_ties_are_shown_as_non_response(project, manager, person):
    Item.objects.update(settled=True)
    reviewer = person("annotator").access
    skip(reviewer, next_assignment(reviewer).assignment.pk)
    sim.review(reviewer, 9)
    tied = Item.objects.filter(labelled=1).first()
    import_labels(
        project, [NewLabel(tied.pk, manager.member.pk, {"outcome": sim.OTHER[sim.truth(tied.external_id)]})]
    )
    found = estimates(manager)
    assert (found["n_audit"], found["non_response"]) == (8, {"skipped": 1, "other": 1, "share": 0.2})
    assert "no usable label" in manager.client.get(project.url("estimates")).text


def holds(figure, truth):
    return figure["low"] <= truth <= figure["high"]


@pytest.mark.parametrize("judged", ["nothing", "labelled", "everything"])
def test_skips_that_follow_the_answer_cannot_mislead(project, manager, person, judged):
    names = sim.names(TRAFFIC)
    truths, said = [sim.truth(name) for name in names], [sim.verdict("judge-a", name) for name in names]
    awkward = [name for name, *pair in zip(names, truths, said, strict=True) if "failure" in pair]
    skipped = Item.objects.filter(audit_member=True, external_id__in=awkward).order_by("audit_draw")[3:]
    sim.skip_all(project, person("annotator").member, skipped)
    sim.label(project, manager.member, Item.objects.filter(audit_member=True).exclude(pk__in=skipped))
    some = {"nothing": [], "labelled": [int(name[1:]) for name in audited()], "everything": TRAFFIC}
    sim.judge(project, some[judged])
    found = estimates(manager, by="size")
    for rate in (found["rates"]["success"], found["by_week"][0]["rates"]["success"]):
        assert holds(rate, pass_rate(names))
        assert (rate["value"], "skipped" in rate["reason"]) == (None, True)
    if judged != "nothing":
        assert holds(found["kappa"], cohen_kappa_score(truths, said))
        assert holds(found["accuracy"], accuracy_score(truths, said))
        assert found["by_field"][1]["accuracy"]["low"] < 0.55
        assert "of production traffic, going by" in manager.client.get(project.url("alignment")).text
    assert "Between " in manager.client.get(project.url("overview")).text

    sim.label(project, manager.member, skipped)
    rate = estimates(manager)["rates"]["success"]
    assert rate["value"] == pytest.approx(pass_rate(names), abs=0.1)
    assert rate["high"] - rate["low"] < 0.2


def test_an_audit_that_is_all_skipped_says_so(project, manager):
    sim.skip_all(project, manager.member, Item.objects.filter(audit_member=True))
    assert estimates(manager)["rates"]["success"]["value"] is None
    assert "no usable label" in manager.client.get(project.url("estimates")).text


def test_labels_stay_in_the_sample_when_a_batch_arrives_the_same_day(project, manager):
    sim.audit(project, manager.member, 100)
    before = estimates(manager)
    sim.arrive(project, range(600, 2400))
    after = estimates(manager)
    assert (after["n_audit"], after["rates"], after["n_not_covered"]) == (100, before["rates"], 1800)
    sim.audit(project, manager.member, 30)
    after = estimates(manager)
    assert (after["n_audit"], after["n_items"]) == (130, 2400)
    assert holds(after["rates"]["success"], pass_rate(sim.names(range(2400))))


def test_by_week_and_by_field(project, manager):
    sim.days_pass(7)
    sim.arrive(project, range(600, 900))
    sim.judge(project, range(900))
    sim.audit(project, manager.member, 900)
    found = estimates(manager, by="size")
    assert [week["n_items"] for week in found["by_week"]] == [600, 300]
    short, long = found["by_field"]
    assert (short["name"], short["accuracy"]["value"], short["n_audit"] + long["n_audit"]) == (
        "short",
        1,
        found["n_audit"],
    )
    assert long["accuracy"]["high"] < 0.8
    assert estimates(manager, where="size=long")["rates"]["success"] == pytest.approx(
        long["rates"]["success"]
    )
    assert estimates(manager, since=found["by_week"][1]["name"])["n_items"] == 300
    page = manager.client.get(project.url("estimates"), {"by": "size"}).text
    assert "By size" in page
    assert "Judge, uncorrected" in page


def test_multiselect_and_likert(project, configure, person):
    schemes = [
        {"annotation_type": "multiselect", "name": "faults", "labels": ["slow", "rude"]},
        {"annotation_type": "likert", "name": "stars", "size": 3},
        {"annotation_type": "text", "name": "comment"},
    ]
    configure(annotation_schemes=schemes, audit={"share": 1})
    manager = person()
    answers = {
        f"t{n}": {"faults": [[], ["slow"], ["slow", "rude"], []][n % 4], "stars": 1 + n % 2}
        for n in range(40)
    }
    ids = store_items(project, [NewItem(name, {"text": name}) for name in answers]).ids
    import_labels(project, [NewLabel(ids[name], manager.member.pk, given) for name, given in answers.items()])
    rows = [
        {"item": name, "judge": "j", "scheme": scheme, "samples": [value]}
        for name, given in answers.items()
        for scheme, value in given.items()
    ]
    import_verdicts(project, rows)
    found = manager.api.get(project.url("api-estimates")).json()
    rates = {
        name: {label: rate["value"] for label, rate in each["rates"].items()} for name, each in found.items()
    }
    assert rates == {"faults": {"slow": 0.5, "rude": 0.25}, "stars": {"1": 0.5, "2": 0.5, "3": 0}}
    assert [each["kappa"]["value"] for each in found.values()] == [1, 1]
    assert manager.client.get(project.url("estimates"), {"scheme": "stars", "label": "2"}).status_code == 200


@pytest.mark.parametrize(
    ("query", "result"),
    [
        ({"label": "success", "at_least": "40%"}, "passed"),
        ({"label": "Success", "at_least": "0,9"}, "failed"),
        ({"label": "success", "at_least": "0.57"}, "inconclusive"),
        ({"label": "success", "at_least": "0.55", "decide_on": "estimate"}, "passed"),
        ({"label": "failure", "at_most": "10%"}, "failed"),
        ({"metric": "kappa", "at_least": "0.4", "days": "7"}, "passed"),
        ({"label": "success", "at_least": "0", "where": "size=none"}, "inconclusive"),
    ],
)
def test_a_threshold_check(project, manager, query, result):
    sim.judge(project, TRAFFIC)
    sim.audit(project, manager.member, 100)
    reply = manager.api.get(project.url("api-estimates-check"), query)
    assert (reply.status_code, reply.json()["result"]) == (200 if result == "passed" else 412, result), (
        reply.text
    )


@pytest.mark.parametrize(("labels", "forecasts"), [(3, False), (30, True)])
def test_a_check_forecasts_nothing_from_a_handful_of_labels(project, manager, labels, forecasts):
    sim.audit(project, manager.member, labels)
    rate = estimates(manager)["rates"]["success"]
    query = {"label": "success", "at_least": (rate["low"] + rate["value"]) / 2}
    found = manager.api.get(project.url("api-estimates-check"), query).json()
    assert (found["result"], "would tell" in found["message"]) == ("inconclusive", forecasts)


@pytest.mark.parametrize(("skipped", "decide_on"), [(8, "interval"), (8, "estimate"), (40, "estimate")])
def test_skipped_failures_cannot_pass_a_check(project, manager, person, skipped, decide_on):
    Item.objects.update(settled=True)
    reviewer = person("annotator").access
    for _ in range(skipped):
        skip(reviewer, next_assignment(reviewer).assignment.pk)
    rest = Item.objects.filter(audit_member=True, seen_by=[])
    import_labels(project, [NewLabel(item.pk, manager.member.pk, {"outcome": "success"}) for item in rest])
    query = {"label": "success", "at_least": "0.95", "decide_on": decide_on}
    found = manager.api.get(project.url("api-estimates-check"), query).json()
    assert (found["figure"]["high"], found["result"]) == (1, "inconclusive")
    assert "no usable label" in found["message"]


def test_the_command_exits_non_zero_unless_the_threshold_is_met(project, manager, capsys):
    def check(threshold):
        try:
            call_command(
                "check_estimate", "--org=acme", "--project=agent", "--label=success", "--at-least", threshold
            )
        except CommandError as error:
            return error.returncode
        return 0

    assert check("10%") == 3
    sim.audit(project, manager.member, 100)
    assert [check("10%"), check("90%")] == [0, 1]
    assert capsys.readouterr().out.startswith("Passed. The rate of success is")
    sim.days_pass(1)
    sim.arrive(project, range(600, 1200))
    assert check("10%") == 3


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"label": "success", "at_least": "90"}, "such as 10%"),
        ({"label": "sucess", "at_least": "0.9"}, "Did you mean"),
        ({"label": "success"}, "at_least or at_most"),
        ({"at_least": "0.9"}, "Give the label"),
        ({"label": "success", "at_least": "nan"}, "should be a share"),
        ({"label": "success", "atleast": "0.9"}, "not a known key"),
        ({"label": "success", "at_least": "0.9", "since": "yesterday"}, "since"),
    ],
)
def test_a_mistaken_check_names_its_cause(project, person, query, cause):
    reply = person().api.get(project.url("api-estimates-check"), query)
    assert reply.status_code == 400
    assert cause in reply.text


def test_a_large_projects_pages_read_a_snapshot(
    project, manager, monkeypatch, drain_jobs, django_assert_max_num_queries
):
    monkeypatch.setattr(snapshots, "MAX_ITEMS_ON_REQUEST", 100)
    sim.audit(project, manager.member, 20)
    assert "Working out the production figures" in manager.client.get(project.url("estimates")).text
    drain_jobs()
    sim.audit(project, manager.member, 20)
    assert manager.key
    # The key, the current version, the project's size, and the snapshot.
    with django_assert_max_num_queries(4):
        assert estimates(manager)["n_audit"] == 20
    EstimateSnapshot.objects.update(computed_at=F("computed_at") - timedelta(minutes=2))
    estimates(manager)
    drain_jobs()
    assert estimates(manager)["n_audit"] == 40


def test_the_overview_and_the_alignment_report_lead_with_production(project, manager):
    sim.judge(project, TRAFFIC)
    sim.audit(project, manager.member, 60)
    assert "of production traffic is <strong>success" in manager.client.get(project.url("overview")).text
    assert "production traffic" in manager.client.get(project.url("alignment")).text


def test_annotators_get_no_figures(project, person):
    annotator = person("annotator")
    for route in ("api-estimates", "api-estimates-check", "api-handoff", "api-learned-queue"):
        assert annotator.api.get(project.url(route)).status_code == 403
