"""People's answers meet verdicts, and each other, only on the same displayed content."""

import json
from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from annotation.blindness import expose_answers
from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.manage.agreement import agreement_between_people
from annotation.models import Exposure, Gold, Item, Label
from annotation.queue import next_assignment, skip, submit
from annotation.settings import TaskSettings
from calibration.queue_verdicts import verdicts_on
from judging.workbench.examples import labelled_examples
from tenancy.errors import Conflict
from tests.conftest import OUTCOME
from tests.judging.scenes import F, S, add_labelled, add_verdicts, report_of
from triage.audit.sample import read_audit

pytestmark = pytest.mark.usefixtures("_no_audit")


@pytest.fixture
def _no_audit(configure):
    configure(audit={"share": 0}, judge_alignment={"inline": {"enabled": True}})


def resend(project, name="t0", signals=None, **fields):
    store_items(project, [NewItem(name, fields, signals or {})])


def gold():
    return dict(Gold.objects.values_list("item__external_id", "value"))


def label_next(person, value):
    served = next_assignment(person.access)
    submit(person.access, served.assignment.pk, {"outcome": value})
    return served


def figures(manager):
    outcome = report_of(manager)["per_schema"]["outcome"]
    return [outcome[key] for key in ("n", "agreement_rate", "n_labels_outdated", "n_verdicts_outdated")]


def exported(manager, **params):
    reply = manager.api.get(manager.access.project.url("api-export"), {"format": "jsonl"} | params)
    return [json.loads(line) for line in reply.getvalue().splitlines()]


def test_a_verdict_on_new_text_is_not_scored_against_the_label_on_the_old(project, person):
    manager = person()
    add_labelled(project, [S, F, S], note="About the first text")
    add_verdicts(project, [S, F, S])
    resend(project, text="Another task.")
    add_verdicts(project, [F])
    assert figures(manager) == [2, 1, 1, 0]
    assert gold() == {"t1": F, "t2": S}
    page = manager.client.get(project.url("alignment")).content.decode()
    assert "1 item has changed since people labelled it" in page
    listed = manager.api.get(project.url("api-items"), {"state": "changed"}).json()["results"]
    assert [item["id"] for item in listed] == ["t0"]
    [example] = labelled_examples(project, TaskSettings.of(project).scheme("outcome"), 5)
    assert "Task number 1" in example["text"]
    record = exported(manager)[0]
    [label] = record["labels"]
    assert (record["gold"], label["answers"], label["outdated"]) == ({}, {"outcome": S}, True)
    assert record["earlier_data"][str(label["revision"])]["text"] == "Task number 0."


def test_an_export_in_potatos_layout_tells_which_labels_are_outdated(project, person):
    add_labelled(project, [S, F])
    resend(project, text="Another task.")
    manager = person()
    assert [row["outdated"] for row in exported(manager, layout="potato")] == [True, False]
    reply = manager.api.post("/admin/api/export", {"format": "csv"}).json()
    assert "earlier text" in reply["warnings"][0]
    assert manager.api.get(reply["files_written"][0]).getvalue().splitlines()[0].endswith(b"outdated")


def test_a_label_on_new_text_is_not_scored_against_the_verdict_on_the_old(project, person):
    [first, _] = add_labelled(project, [None, F])
    add_verdicts(project, [S, F])
    resend(project, text="Another task.")
    assert Item.objects.get(pk=first).signals == {"judge": {}}
    assert first not in verdicts_on(project, "outcome", [first]).said
    assert label_next(person("annotator"), F).verdicts == []
    manager = person()
    assert figures(manager) == [1, 1, 0, 1]
    assert manager.api.get(project.url("api-items"), {"verdict": "disagrees"}).json()["results"] == []


@pytest.mark.parametrize(
    "change",
    [
        {"reference": "Another hidden field"},
        {"signals": {"feedback": "thumbs_down"}},
        {"messages": [{"role": "user", "content": "Hello", "span_id": "b"}]},
    ],
)
def test_a_resend_that_displays_the_same_changes_nothing(project, person, change):
    for name in ("t0", "t1"):
        resend(project, name, text="A task.", messages=[{"role": "user", "content": "Hello", "span_id": "a"}])
    add_verdicts(project, [S, F])
    reviewer, manager = person("annotator"), person()
    label_next(reviewer, S)
    for name in ("t0", "t1"):
        resend(project, name, **change)
    assert figures(manager) == [1, 1, 0, 0]
    assert [verdict["label"] for verdict in next_assignment(reviewer.access).verdicts] == [F]
    assert Item.objects.get(external_id="t1").signals["judge"]["outcome"]["label"] == F
    record = exported(manager)[0]
    assert [each["outdated"] for each in record["labels"] + record["verdicts"]] == [False, False]


def test_sending_the_labelled_text_again_brings_its_gold_and_verdict_back(project, person):
    add_labelled(project, [S])
    add_verdicts(project, [S])
    resend(project, text="The wrong file.")
    manager = person()
    manager.api.post(project.url("api-adjudications"), {"item": "t0", "answers": {"outcome": F}})
    assert gold() == {"t0": F}
    resend(project, text="Task number 0.")
    assert (gold(), figures(manager)) == ({"t0": S}, [1, 1, 0, 0])
    assert Item.objects.get().signals["judge"]["outcome"]["label"] == S


def test_a_manager_keeps_the_labels_of_a_mended_typo_until_the_next_change(project, person):
    add_labelled(project, [S, F])
    add_verdicts(project, [S, F])
    resend(project, text="Task number zero.")
    manager = person()
    assert manager.api.post(project.url("api-kept-labels"), {"items": ["t0", "t1"]}).json()["items"] == 1
    resend(project, reference="Another hidden field")
    assert (gold(), figures(manager)) == ({"t0": S, "t1": F}, [2, 1, 0, 0])
    resend(project, text="Another task.")
    assert gold() == {"t1": F}


def test_people_who_read_different_texts_neither_tie_nor_disagree(project, configure, person):
    configure(num_annotators_per_item=2)
    add_labelled(project, [S])
    resend(project, text="Another task.")
    label_next(person("annotator"), F)
    assert gold() == {"t0": F}
    assert agreement_between_people(project)[0].n == 0
    assert next_assignment(person("annotator").access) is None


def test_a_change_while_someone_reads_keeps_their_label_on_what_they_read(project, person):
    add_labelled(project, [None])
    reviewer = person("annotator").access
    held = next_assignment(reviewer).assignment
    resend(project, text="A late span.")
    add_verdicts(project, [F])
    again = next_assignment(reviewer)
    assert (again.assignment, again.data["text"], again.verdicts) == (held, "Task number 0.", [])
    assert submit(reviewer, held.pk, {"outcome": S}).content.data["text"] == "Task number 0."
    assert (gold(), Item.objects.get().outdated_answers) == ({}, ["outcome"])


def test_the_audit_asks_again(project, configure, person):
    configure(audit={"share": 1})
    add_labelled(project, [None] * 3)
    reviewer = person("annotator")
    first = {served.item.external_id: served for served in (label_next(reviewer, S) for _ in range(3))}
    for served in first.values():
        served.item.assignments.update(lane="audit")
    name = Item.objects.order_by("audit_draw")[1].external_id
    resend(project, name, text="A late span.")
    members = read_audit(Item.objects.all(), "outcome").members
    assert members.answered.sum() == 2

    # Finding their own label in a list does not end a person's blindness.
    expose_answers(reviewer.access, Item.objects.all())
    served = next_assignment(reviewer.access)
    assert (served.assignment.lane, served.data["text"]) == ("audit", "A late span.")
    page = reviewer.client.get(project.url("annotate"), {"item": served.item.pk})
    assert "A late span." in page.content.decode()
    submit(reviewer.access, served.assignment.pk, {"outcome": F})
    # A repeat of the first submission is about the first text.
    submit(reviewer.access, first[name].assignment.pk, {"outcome": S})
    with pytest.raises(Conflict, match="has changed"):
        submit(reviewer.access, first[name].assignment.pk, {"outcome": F})
    assert sorted(read_audit(Item.objects.all(), "outcome").gold) == [F, S, S]
    assert Label.objects.count() == 4


def test_a_skipped_item_comes_back_when_it_shows_more(project, person):
    add_labelled(project, [None])
    reviewer = person("annotator").access
    skipped = next_assignment(reviewer).assignment
    skip(reviewer, skipped.pk, "The trace is incomplete")
    resend(project, text="The rest of it.")
    assert next_assignment(reviewer).data["text"] == "The rest of it."
    # Answers from the tab that still shows the first text.
    with pytest.raises(Conflict, match="has changed"):
        submit(reviewer, skipped.pk, {"outcome": F})
    assert gold() == {}


def test_seeing_someone_elses_answer_to_the_earlier_text_is_recorded(project, person):
    add_labelled(project, [S])
    resend(project, text="Another task.")
    manager = person()
    manager.api.get(project.url("api-item", "t0"))
    assert Exposure.objects.filter(member=manager.member, kind="answers").exists()


def test_an_import_carries_no_answer_over_to_new_text(project, configure, person):
    tone = OUTCOME | {"name": "tone"}
    configure(annotation_schemes=[OUTCOME, tone])
    [item] = add_labelled(project, [S])
    author = Label.objects.get().annotator_id
    resend(project, text="Another task.")
    assert import_labels(project, [NewLabel(item, author, {"outcome": S})]) == (0, 1)
    import_labels(project, [NewLabel(item, author, {"tone": F})])
    assert dict(Gold.objects.values_list("scheme", "value")) == {"tone": F}
    assert Item.objects.get().outdated_answers == ["outcome"]
    with pytest.raises(Conflict, match="has been answered"):
        configure(annotation_schemes=[OUTCOME | {"labels": ["good", "bad"]}, tone])


def test_a_decision_on_text_that_has_changed_since_is_refused(project, person):
    [item] = add_labelled(project, [S])
    manager, read = person(), Item.objects.get().content_id
    assert f'name="content" value="{read}"' in manager.client.get(project.url("decide", item)).text
    resend(project, text="Another task.")
    field = TaskSettings.of(project).scheme("outcome").input_name
    reply = manager.client.post(project.url("decide", item), {field: F, "content": read})
    assert (reply.status_code, gold()) == (400, {})
    assert "has changed" in reply.text
    assert "Another task." in reply.text


def test_the_upgrade_finds_items_that_changed_before_it(project, person, monkeypatch, drain_jobs):
    add_labelled(project, [S, S, None, None])
    add_verdicts(project, [S] * 4)
    with monkeypatch.context() as before:
        before.setattr("annotation.items.follow_resends", lambda *_: [])
        for changed, alike in (("t0", "t1"), ("t2", "t3")):
            resend(project, changed, text="Another task.")
            resend(project, alike, reference="Another hidden field")
    assert len(gold()) == 2
    state = MigrationLoader(connection).project_state(("judging", "0004_find_changed_items"))
    import_module("judging.migrations.0004_find_changed_items").find_changed_items(state.apps, None)
    drain_jobs()
    assert (gold(), figures(person())) == ({"t1": S}, [1, 1, 1, 0])
    ranked = Item.objects.filter(signals__judge__has_key="outcome").values_list("external_id", flat=True)
    assert sorted(ranked) == ["t1", "t3"]
