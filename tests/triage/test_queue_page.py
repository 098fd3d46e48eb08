import pytest
from playwright.sync_api import expect

from annotation import rescoring
from annotation.items import NewItem, item_named, set_signals, store_items
from annotation.labels import NewLabel, import_labels
from annotation.manage.actions import set_review_next
from annotation.models import Exposure, Item
from annotation.queue import next_assignment
from tenancy.models import Activity

SLOW = {"name": "Slow", "badge": "Took long", "priority": 70, "when": {"field": "seconds", "gt": 10}}


@pytest.fixture
def items(project, configure):
    configure(triage={}, audit={"share": 0})
    rows = {
        "clean": {"seconds": 30},
        "low": {"score": 0.1},
        "broken": {"status": "error"},
        "done": {"status": "error"},
    }
    return store_items(
        project, [NewItem(name, {"text": f"Task {name}", **data}) for name, data in rows.items()]
    ).ids


def test_the_queue_as_json_is_by_priority_paged_and_filtered(project, items, person):
    manager = person()
    import_labels(project, [NewLabel(items["done"], manager.member.pk, {"outcome": "success"})])
    next_assignment(person("annotator").access)
    report = manager.api.get("/admin/triage-queue?limit=2").json()
    assert (report["enabled"], report["order"], report["n_items"], report["n_flagged"]) == (
        True,
        "desc",
        3,
        2,
    )
    assert [(i["id"], i["priority"], i["reason"], i["assigned"]) for i in report["items"]] == [
        ("broken", 100, "Agent errored", True),
        ("low", 60, "Low score", False),
    ]
    last = manager.api.get(report["next"]).json()
    assert ([(item["id"], item["rule"]) for item in last["items"]], last["next"]) == ([("clean", None)], None)
    assert [
        i["id"] for i in manager.api.get(project.url("api-queue"), {"rule": "Low score"}).json()["items"]
    ] == ["low"]


def test_the_queue_page_links_to_items_in_a_fixed_number_of_queries(
    project, items, person, django_assert_max_num_queries
):
    store_items(project, [NewItem(str(n), {"text": "<b>Task</b>"}) for n in range(120)])
    client = person("viewer").client
    client.get("/admin/triage-queue")
    with django_assert_max_num_queries(14):
        page = client.get("/admin/triage-queue").text
    assert project.url("item", items["broken"]) in page
    assert "124 items are waiting, 3 of them caught" in page
    assert "<b>Task" not in page


def test_ascending_order_still_puts_a_missing_signal_last(project, configure, items, person):
    configure(triage={"signal_field": "score", "order": "asc"})
    store_items(project, [NewItem("high", {"score": 0.9})])
    listed = person().api.get("/admin/triage-queue").json()["items"]
    assert [(item["id"], item["priority"]) for item in listed[:3]] == [
        ("low", 0.1),
        ("high", 0.9),
        ("clean", None),
    ]


def test_seeing_that_a_judge_caught_an_item_is_on_the_record(project, configure, items, person):
    configure(
        triage={
            "rules": [
                {"name": "Judge", "priority": 9, "when": {"field": "judge.outcome.label", "exists": True}}
            ]
        }
    )
    set_signals(project, {items["low"]: {"judge": {"outcome": {"label": "failure"}}}})
    person().api.get("/admin/triage-queue")
    assert list(Exposure.objects.values_list("item_id", "kind")) == [(items["low"], "verdict")]


def test_saving_rules_rescores_the_rest_in_the_background(project, items, person, drain_jobs, monkeypatch):
    monkeypatch.setattr(rescoring, "CHUNK", 2)
    api = person().api
    preview = api.post(project.url("api-triage-preview"), {"rules": [SLOW]}).json()
    assert (preview["rules"], preview["uncaught"]) == ([{"rule": "Slow", "matches": 1, "wins": 1}], 3)
    assert item_named("clean").priority == 0
    assert api.put(project.url("api-triage"), {"rules": [SLOW]}).status_code == 200
    assert (item_named("clean").badge, item_named("done").priority) == ("Took long", 100)
    drain_jobs()
    assert list(Item.objects.order_by("pk").values_list("priority", flat=True)) == [70, 0, 0, 0]
    assert Activity.objects.filter(action="rules.changed").last().actor == "manager-1"


def test_a_manager_adds_a_rule_and_sees_what_it_catches(project, items, person, tab, log_in):
    log_in(tab, person())
    tab.goto(project.url("triage-rules"))
    tab.get_by_role("button", name="Add a rule").click()
    row = tab.locator("tbody tr").nth(3)
    row.get_by_label("Name").fill("Slow")
    row.get_by_label("Field").fill("seconds")
    row.get_by_label("Test").select_option("gt")
    row.get_by_label("Value").fill("long")
    expect(row).to_contain_text("should be a number", timeout=30_000)
    row.get_by_label("Value").fill("10")
    expect(row.locator("strong")).to_have_text("1", timeout=30_000)
    tab.get_by_role("button", name="Save and re-score").click()
    expect(tab.locator(".as-lead")).to_have_text(
        "4 items are waiting, 4 of them caught by a rule.", timeout=30_000
    )


def test_filtering_the_queue_by_gold_is_on_the_record(project, configure, items, person):
    configure(num_annotators_per_item=2)
    import_labels(project, [NewLabel(items["low"], person("annotator").member.pk, {"outcome": "failure"})])
    person().api.get("/admin/triage-queue")
    assert not Exposure.objects.exists()
    person().api.get("/admin/triage-queue", {"label": "failure"})
    assert list(Exposure.objects.values_list("item_id", "kind")) == [(items["low"], "answers")]


@pytest.mark.parametrize(
    ("triage", "order"),
    [
        ({}, ["low", "broken", "done", "clean"]),
        ({"order": "asc"}, ["low", "clean", "broken", "done"]),
        ({"signal_field": "seconds"}, ["low", "clean", "broken", "done"]),
    ],
)
def test_the_list_is_by_priority_under_another_strategy(project, configure, items, person, triage, order):
    configure(triage=triage, assignment_strategy="random")
    manager = person()
    set_review_next(manager.access, Item.objects.filter(pk=items["low"]), first=True)
    assert [row["id"] for row in manager.api.get(project.url("api-queue")).json()["items"]] == order
