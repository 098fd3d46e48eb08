import pytest
from django.db import DatabaseError, transaction

from annotation.blindness import expose
from annotation.items import NewItem, item_named, store_items
from annotation.labels import NewLabel, adjudicate, import_labels, revise
from annotation.models import Exposure, Gold, Label
from annotation.settings import TaskSettings
from tenancy.errors import Conflict, Refused
from tests.conftest import OUTCOME

TONE = {"annotation_type": "likert", "name": "tone", "size": 5, "min_label": "Rude", "max_label": "Kind"}
FAULTS = {"annotation_type": "multiselect", "name": "faults", "labels": ["slow", "wrong"]}


@pytest.fixture
def item(project, configure):
    configure(annotation_schemes=[OUTCOME, TONE, FAULTS])
    store_items(project, [NewItem("a", {"text": "Task"})])
    return item_named("a")


@pytest.fixture
def label(project, item, person):
    def label(who=None, **answers):
        who = who or person("annotator")
        import_labels(project, [NewLabel(item.pk, who.member.pk, answers)])
        return who

    return label


def gold(scheme="outcome"):
    return Gold.objects.values_list("value", "blind_value").get(scheme=scheme)


def test_gold_is_the_plurality_a_tie_has_none_and_an_adjudication_overrules(item, label, person):
    label(outcome="success", faults=[])
    label(outcome="failure")
    assert (gold(), gold("faults")) == ((None, None), ([], []))
    label(outcome="failure")
    assert gold() == ("failure", "failure")
    adjudicate(person().access, item, {"outcome": "success"})
    assert (gold(), item_named("a").labelled) == (("success", "success"), 3)


def test_nobody_who_has_seen_the_verdict_overrules_the_blind_value(item, label, person):
    annotator, manager = label(outcome="success"), person()
    for each in (annotator, manager):
        expose(each.access, [item.pk], Exposure.Kind.VERDICT)
    assert not revise(annotator.access, item, {"outcome": "failure"}).blind
    assert gold() == ("failure", "success")
    adjudicate(manager.access, item, {"outcome": "failure"})
    assert gold() == ("failure", "success")


def test_a_withdrawn_answer_takes_its_gold_with_it(item, label):
    revise(label(outcome="success", tone=2).access, item, {"outcome": "success"})
    assert list(Gold.objects.values_list("scheme", flat=True)) == ["outcome"]


def test_importing_again_keeps_other_schemes_and_never_undoes_a_revision(project, item, label):
    annotator = label(label(outcome="success"), tone=4)
    assert Label.objects.get(is_current=True).answers == {"outcome": "success", "tone": 4}
    revise(annotator.access, item, {"outcome": "failure", "tone": 4})
    assert import_labels(project, [NewLabel(item.pk, annotator.member.pk, {"outcome": "success"})]) == (0, 1)
    assert gold()[0] == "failure"


def test_the_database_refuses_to_change_a_label(label):
    label(outcome="success")
    with pytest.raises(DatabaseError, match="never changed"), transaction.atomic():
        Label.objects.update(answers={"outcome": "failure"})


@pytest.mark.parametrize(
    "changed",
    [
        OUTCOME | {"labels": ["pass", "failure"]},
        OUTCOME | {"labels": ["Success", "failure"]},
        OUTCOME | {"annotation_type": "multiselect"},
        TONE | {"size": 7},
        TONE | {"min_label": "Kind", "max_label": "Rude"},
        FAULTS | {"labels": ["slow"]},
    ],
)
def test_a_change_that_would_reinterpret_labels_is_refused(project, configure, label, changed):
    label(outcome="success", tone=2, faults=["slow", "wrong"])
    before = project.config
    with pytest.raises(Conflict, match=changed["name"]):
        configure(
            annotation_schemes=[
                changed if s["name"] == changed["name"] else s for s in (OUTCOME, TONE, FAULTS)
            ]
        )
    project.refresh_from_db()
    assert project.config == before


def test_harmless_changes_are_allowed(project, configure, label):
    label(outcome="success", faults=["slow", "wrong"])
    outcome = OUTCOME | {"annotation_type": "select", "labels": ["unclear", "success"]}
    assert (
        configure(annotation_schemes=[outcome, TONE | {"size": 7}, FAULTS | {"labels": ["wrong", "slow"]}])
        == []
    )
    assert TaskSettings.of(project).scheme("outcome").categories == ("unclear", "success")


def test_a_removed_scheme_keeps_its_labels_and_its_name(project, configure, item, label):
    annotator = label(outcome="success", tone=2)
    [warning] = configure(annotation_schemes=[OUTCOME])
    assert "'tone' is no longer asked" in warning
    assert revise(annotator.access, item, {"outcome": "failure"}).answers["tone"] == 2
    with pytest.raises(Conflict, match="tone"):
        configure(annotation_schemes=[OUTCOME, OUTCOME | {"name": "tone"}])
    configure(annotation_schemes=[OUTCOME, TONE])
    assert (TaskSettings.of(project).retired_schemes, gold("tone")[0]) == ((), 2)


@pytest.mark.parametrize(
    ("keys", "cap"),
    [
        ({}, 1),
        ({"num_annotators_per_item": 3}, 3),
        ({"max_annotations_per_item": 2}, 2),
        ({"num_annotators_per_item": 0}, 32_000),
    ],
)
def test_each_spelling_of_the_cap(configure, item, keys, cap):
    configure(**keys)
    assert item_named("a").wanted == cap


def test_mistakes_name_their_key_and_unsupported_keys_only_warn(configure):
    with pytest.raises(Refused, match=r"assignment_strategy: .*Did you mean 'priority'"):
        configure(assignment_strategy="priorty")
    warnings = configure(assignment_strategy="max_diversity", triag={}, audit={"shares": 1})
    assert [warning.split()[0] for warning in warnings] == ["triag", "audit.shares", "assignment_strategy"]
