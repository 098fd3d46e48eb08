import random
from datetime import timedelta

import krippendorff
import pytest
from django.apps import apps
from django.core.management import call_command
from django.utils import timezone
from django_scopes import scopes_disabled
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from annotation.items import NewItem, item_named, store_items
from annotation.labels import NewLabel, import_labels
from annotation.manage import actions, lifecycle
from annotation.models import Exposure, Gold, Item
from annotation.queue import next_assignment, skip, submit
from annotation.review.models import Flag
from annotation.settings import TaskSettings
from tenancy.models import Activity, Project, ProjectOwned
from tenancy.scopes import unsafe_open_project
from tests.conftest import OUTCOME


@pytest.fixture
def items(project, configure, person):
    configure(triage={}, audit={"share": 0})
    rows = [
        NewItem("refund/1", {"text": "Refund my order", "status": "error", "reply": 'She said "no"'}),
        NewItem("tied", {"text": "Where is my parcel?", "score": 0.2, "metadata": {"tier": "Gold"}}),
        NewItem("plain", {"text": "退货 100%", "score": 0.9}, {"feedback": "up", "code": "503"}),
    ]
    ids = store_items(project, rows).ids
    first, second = (person("annotator", name=name).member.pk for name in ("annotator-a", "annotator-b"))
    labels = [("refund/1", first, "failure"), ("tied", first, "failure"), ("tied", second, "success")]
    import_labels(project, [NewLabel(ids[name], who, {"outcome": answer}) for name, who, answer in labels])
    Item.objects.filter(pk=ids["plain"]).update(arrived_at="2024-03-01T23:59:00Z")
    return ids


@pytest.mark.parametrize(
    ("params", "found"),
    [
        ({"q": "REFUND"}, ["refund/1"]),
        ({"q": "plain"}, ["plain"]),
        ({"q": "退货"}, ["plain"]),
        ({"q": "my parc"}, ["tied"]),
        ({"text": 'said "no"'}, ["refund/1"]),
        ({"state": "tied"}, ["tied"]),
        ({"state": "waiting"}, ["plain"]),
        ({"label": "outcome:failure"}, ["refund/1"]),
        ({"annotator": "annotator-b"}, ["tied"]),
        ({"rule": "Low score"}, ["tied"]),
        ({"signal": "score < 0.5"}, ["tied"]),
        ({"signal": "metadata.tier=gold"}, ["tied"]),
        ({"signal": "score<.5"}, ["tied"]),
        ({"signal": "status == error"}, ["refund/1"]),
        ({"signal": "code>=500"}, ["plain"]),
        ({"signal": "code=503"}, ["plain"]),
        ({"signal": "status>0"}, []),
        ({"signal": "feedback"}, ["plain"]),
        ({"since": "2024-03-01", "until": "2024-03-01"}, ["plain"]),
        ({"q": "refund", "state": "tied"}, []),
    ],
)
def test_filters(project, items, person, params, found):
    assert [
        row["id"] for row in person().api.get(project.url("api-items"), params).json()["results"]
    ] == found


@pytest.mark.parametrize(
    "params",
    [{"since": "yesterday"}, {"signal": "score<low"}, {"signal": "a!=1"}, {"label": "maybe"}, {"state": "x"}],
)
def test_a_bad_filter_is_explained_on_the_page(project, items, person, params):
    reply = person().client.get(project.url("items"), params)
    assert (reply.status_code, 'role="alert"' in reply.text) == (400, True)


def test_the_browser_records_whose_answers_it_showed_in_a_fixed_number_of_queries(
    project, items, person, django_assert_max_num_queries
):
    store_items(project, [NewItem(str(n), {"text": "Task"}) for n in range(40)])
    client = person().client
    client.get(project.url("overview"))
    with django_assert_max_num_queries(16):
        assert "43 items" in client.get(project.url("items")).text
    assert set(Exposure.objects.values_list("item__external_id", flat=True)) == {"refund/1", "tied"}


def test_one_item_over_rest_and_on_its_page(project, items, person):
    manager = person()
    whole = manager.api.get(project.url("api-item", "refund/1")).json()
    assert (whole["data"]["status"], whole["gold"], whole["labels"][0]["annotator"]) == (
        "error",
        {"outcome": "failure"},
        "annotator-a",
    )
    assert "annotator-b" in manager.client.get(project.url("item", items["tied"])).text


def test_review_next_outlasts_new_rules_and_can_be_undone(project, configure, items, person):
    store_items(project, [NewItem("bad", {"status": "error"}), NewItem("worse", {"status": "error"})])
    manager = person()
    manager.client.post(project.url("items") + "?q=plain", {"action": "review_next", "every_match": "1"})
    configure(triage={"default_priority": 1})
    first = lambda: manager.api.get("/admin/triage-queue").json()["items"][0]["id"]  # noqa: E731
    assert first() == "plain"
    reply = manager.api.post(
        project.url("api-review-next"), {"items": ["plain", "tied"], "review_next": False}
    )
    assert (reply.json()["items"], first()) == (1, "bad")


def test_a_manager_decides_a_tie_and_a_flag_in_the_browser(project, items, person, tab, log_in):
    Flag.objects.create(
        project=project, item_id=items["plain"], member=person("annotator").member, reason="<b>Odd</b>"
    )
    log_in(tab, person())
    tab.goto(project.url("adjudication"))
    expect(tab.locator("tbody")).to_contain_text("<b>Odd</b>")
    tab.get_by_role("link", name="Start deciding").click()
    tab.get_by_role("radio", name="success").check()
    tab.get_by_role("button", name="Save as gold").click()
    tab.get_by_role("button", name="Dismiss the flag").click()
    tab.get_by_text("Nothing to decide").wait_for()
    assert Gold.objects.values_list("value", "adjudicated").get(item=items["tied"]) == ("success", True)
    assert Activity.objects.get(action="gold.changed").summary == "Set the gold of tied to outcome: success"


def test_a_decision_must_answer_the_tied_question(project, configure, items, person):
    configure(annotation_schemes=[OUTCOME, OUTCOME | {"name": "tone"}])
    client, url = person().client, project.url("decide", items["tied"])
    posted = {"asked": ["outcome", "tone"], "answer.tone": "success"}
    reply = client.post(url, posted)
    assert (reply.status_code, "outcome: people tie" in reply.text) == (400, True)
    assert client.post(url, posted | {"answer.outcome": "failure"}).status_code == 302
    assert Gold.objects.get(item=items["tied"], scheme="outcome").value == "failure"


def test_a_tie_can_be_decided_before_the_cap_is_filled(project, configure, items, person):
    api = person().api
    waiting = lambda: [row["id"] for row in api.get(project.url("api-adjudications")).json()["results"]]  # noqa: E731
    configure(num_annotators_per_item=3)
    assert waiting() == ["tied"]
    decided = api.post(
        project.url("api-adjudications"), {"item": "tied", "answers": {"outcome": "failure"}}
    ).json()
    assert (decided["gold"], decided["waiting"]) == ({"outcome": "failure"}, False)


def test_agreement_matches_the_reference_libraries(project, configure, person):
    faults = {"annotation_type": "multiselect", "name": "faults", "labels": ["slow", "wrong"]}
    tone = {"annotation_type": "likert", "name": "tone", "size": 4, "min_label": "Rude", "max_label": "Kind"}
    configure(annotation_schemes=[tone, faults, OUTCOME])
    ids = list(store_items(project, [NewItem(str(n), {}) for n in range(60)]).ids.values())
    draw = random.Random(0)
    truth = [draw.randint(1, 4) for _ in ids]
    ratings = [[value if draw.random() < 0.7 else draw.randint(1, 4) for value in truth] for _ in range(3)]
    for own in ratings:
        who = person("annotator").member.pk
        answers = [{"tone": value, "faults": ["slow"] * (value > 2)} for value in own]
        import_labels(project, [NewLabel(item, who, each) for item, each in zip(ids, answers, strict=True)])
    manager = person()
    scale, ticks, unanswered = manager.api.get(project.url("api-annotators")).json()["agreement"]
    by_item = aggregate_raters(list(zip(*ratings, strict=True)))[0]
    assert scale["fleiss_kappa"]["value"] == pytest.approx(fleiss_kappa(by_item))
    assert scale["krippendorff_alpha"]["value"] == pytest.approx(
        krippendorff.alpha(ratings, level_of_measurement="ordinal")
    )
    assert scale["pairs"][0]["kappa"]["value"] == pytest.approx(cohen_kappa_score(*ratings[:2]))
    slow = [[value > 2 for value in own] for own in ratings]
    assert ticks["pairs"][0]["kappa"]["value"] == pytest.approx(cohen_kappa_score(*slow[:2]))
    assert (unanswered["n"], unanswered["fleiss_kappa"]["value"]) == (0, None)
    assert "Agreement between people on tone is" in manager.client.get(project.url("annotators")).text


def test_progress_and_pace(project, person):
    store_items(project, [NewItem(str(n), {}) for n in range(4)])
    annotator = person("annotator").access
    for seconds in (4, 6, 50):
        submit(annotator, next_assignment(annotator).assignment.pk, {"outcome": "success"}, seconds=seconds)
    skip(annotator, next_assignment(annotator).assignment.pk)
    [own] = person().api.get(project.url("api-annotators")).json()["people"]
    assert (own["labels"], own["last_7_days"], own["median_seconds"], own["skipped"]) == (3, 3, 6, 1)


def test_retention_deletes_only_old_items(project, configure, items, drain_jobs):
    def enforce():
        with scopes_disabled():
            actions.enforce_retention()
        drain_jobs()

    Item.objects.filter(pk=items["tied"]).update(arrived_at=timezone.now() - timedelta(days=31))
    enforce()
    assert Item.objects.count() == 3
    configure(retention_days=30)
    enforce()
    assert list(Item.objects.values_list("external_id", flat=True)) == ["refund/1"]


def rows_left(project):
    with scopes_disabled():
        owned = [model for model in apps.get_models() if issubclass(model, ProjectOwned)]
        return {model: rows for model in owned if (rows := model.objects.filter(project=project.pk).count())}


def test_deleting_items_and_then_the_project_leaves_nothing_of_the_demo(db, person, drain_jobs, monkeypatch):
    monkeypatch.setattr(lifecycle, "DELETED_AT_ONCE", 30)
    call_command("load_demo", verbosity=0)
    with unsafe_open_project(slug="support-agent") as demo:
        manager = person(project=demo)
        doomed = list(Item.objects.order_by("pk").values_list("external_id", flat=True)[40:])
        assert manager.api.post(demo.url("api-deletions"), {"items": doomed}).json()["progress_url"]
        drain_jobs()
        assert Item.objects.count() == 40
        assert manager.api.post(demo.url("api-lifecycle"), {"action": "delete"}).status_code == 400
        reply = manager.api.post(demo.url("api-lifecycle"), {"action": "delete", "confirmation": demo.slug})
        assert reply.json()["state"] == "deleting"
        drain_jobs()
        assert (rows_left(demo), Project.objects.count()) == ({}, 0)
        assert Activity.objects.filter(action="project.deleted").exists()


def test_an_archived_project_is_read_only_until_restored(project, items, person):
    manager, annotator = person(), person("annotator")
    next_assignment(annotator.access)
    manager.client.post(project.url("project-settings"), {"action": "archive"})
    assert annotator.api.post(project.url("api-queue-next")).status_code == 409
    assert manager.api.post(project.url("api-items"), [{"id": "new"}]).status_code == 409
    assert (manager.api.get(project.url("api-items")).status_code, item_named("plain").held) == (200, 0)
    manager.client.post(project.url("project-settings"), {"action": "restore"})
    assert annotator.api.post(project.url("api-queue-next")).status_code == 200


def test_the_settings_form_saves_what_it_shows(project, person):
    client = person().client
    shown = {
        key: "" if value is None else value
        for key, value in client.get(project.url("project-settings")).context["form"].initial.items()
    }
    changes = {"action": "save", "name": "Renamed", "overlap": 10, "quota": 5, "audit": 50}
    assert client.post(project.url("project-settings"), shown | changes).status_code == 302
    project.refresh_from_db()
    saved = TaskSettings.of(project)
    assert (project.name, saved.highest_cap, saved.annotators_per_item, saved.quota, saved.audit.share) == (
        "Renamed",
        2,
        1,
        5,
        0.5,
    )


def test_questions_are_edited_beside_their_preview(project, configure, items, person, tab, log_in):
    configure(annotation_schemes=[OUTCOME | {"labels": [{"name": "success", "key_value": "y"}, "failure"]}])
    log_in(tab, person())
    tab.goto(project.url("project-schemes"))
    tab.locator("[name=labels]").fill("success\nunclear | Cannot tell")
    expect(tab.locator("#preview")).to_contain_text("Cannot tell", timeout=30_000)
    tab.get_by_role("button", name="Save").click()
    tab.get_by_text("has been answered 'failure'").wait_for()
    tab.locator("[name=labels]").fill("success\nfailure\nunclear | Cannot tell")
    tab.get_by_role("button", name="Save").click()
    tab.get_by_text("Saved the questions.").wait_for()
    project.refresh_from_db()
    options = TaskSettings.of(project).scheme("outcome").options
    assert [(each.name, each.key_value, each.tooltip) for each in options] == [
        ("success", "y", ""),
        ("failure", "", ""),
        ("unclear", "", "Cannot tell"),
    ]


def test_saving_the_questions_keeps_text_of_several_lines(project, configure, person):
    labels = [{"name": "success", "tooltip": "Done.\nNothing false.\n"}, "a|b"]
    configure(annotation_schemes=[OUTCOME | {"description": "Did it\nwork?\n", "labels": labels}])
    client, url = person().client, project.url("project-schemes")
    [row] = client.get(url).context["rows"]
    assert row.description == "Did it work?"
    client.post(url, vars(row) | {"labels": f"{row.labels}\r\nunclear|Cannot tell", "save": "1"})
    project.refresh_from_db()
    scheme = TaskSettings.of(project).scheme("outcome")
    assert scheme.description == "Did it\nwork?\n"
    assert [(each.name, each.tooltip) for each in scheme.options] == [
        ("success", "Done.\nNothing false.\n"),
        ("a|b", ""),
        ("unclear", "Cannot tell"),
    ]


def test_a_post_without_the_final_slash_stays_a_post(project, person):
    reply = person().api.post(project.url("api-items").rstrip("/"), [{"id": "new", "text": "Hello"}])
    assert (reply.status_code, reply["Location"]) == (308, project.url("api-items"))


def test_the_rule_editor_fits_a_tablet(project, items, person, tab, log_in):
    log_in(tab, person())
    tab.set_viewport_size({"width": 768, "height": 1024})
    tab.goto(project.url("triage-rules"))
    for name in ("name", "field", "value"):
        assert tab.locator(f"[name={name}]").first.bounding_box()["width"] > 110
    assert tab.evaluate("document.documentElement.scrollWidth") <= 768


def test_a_retention_period_that_would_delete_items_is_confirmed_first(project, items, person):
    client, url = person().client, project.url("project-settings")
    shown = client.get(url).context["form"].initial | {"action": "save", "quota": "", "retention_days": 30}
    assert "This deletes 1 of" in client.post(url, shown).text
    assert client.post(url, shown | {"accepts_deletion": "on"}).status_code == 302


def test_an_adjudicator_reads_the_passages_that_people_marked(project, configure, items, person):
    configure(annotation_schemes=[OUTCOME, {"annotation_type": "span", "name": "parts", "labels": ["thing"]}])
    marked = {"parts": [{"start": 12, "end": 18, "label": "thing"}]}
    import_labels(project, [NewLabel(items["tied"], person("annotator").member.pk, marked)])
    assert "thing: “parcel”" in person().client.get(project.url("decide", items["tied"])).text
