import pytest

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Item
from annotation.queue import next_assignment, submit
from judging.imports import import_verdicts
from tenancy.errors import Refused
from triage.learned.models import LearnedRanking
from triage.revisits.lists import wake_listed_jobs


@pytest.fixture
def settle(drain_jobs):
    def settle():
        wake_listed_jobs()
        drain_jobs()

    return settle


def fails(name):
    return int(name[1:]) % 5 == 4


def arrive(project, numbers, **data):
    names = [f"t{n}" for n in numbers]
    texts = {name: "The tool hit a timeout" if fails(name) else "The booking is confirmed" for name in names}
    store_items(project, [NewItem(name, {"text": text, **data}) for name, text in texts.items()])


def label(project, member, items):
    outcomes = {item.pk: "failure" if fails(item.external_id) else "success" for item in items}
    import_labels(project, [NewLabel(pk, member.pk, {"outcome": value}) for pk, value in outcomes.items()])


def queue_order():
    return [item.external_id for item in Item.objects.filter(labelled=0).order_by("position", "pk")]


@pytest.fixture
def taught(project, configure, person, settle):
    configure(triage={}, learned_queue={"target": "failures"})
    arrive(project, range(150))
    label(project, person().member, Item.objects.all())
    arrive(project, range(150, 200))
    settle()


def test_it_orders_items_within_a_rules_priority(project, taught, settle):
    arrive(project, [200], status="error")
    arrive(project, [204])
    settle()
    first, *rest = queue_order()
    assert first == "t200"
    assert [fails(name) for name in rest] == [True] * 11 + [False] * 40


def test_its_badge_gives_the_reason_and_is_withheld_on_audit_members(taught, person):
    reviewer, badges = person("annotator").access, {True: set(), False: set()}
    for _ in range(10):
        served = next_assignment(reviewer)
        label = submit(reviewer, served.assignment.pk, {"outcome": "failure"})
        assert label.blind == served.item.audit_member
        badges[served.item.audit_member].add(served.badge)
    assert badges[True] == {""}
    [badge] = badges[False]
    assert badge.startswith("Likely failure: mentions")
    assert "“timeout”" in badge


def test_lift_is_measured_on_audit_labels_that_it_never_learnt_from(project, configure, person, settle):
    manager = person()
    arrive(project, range(200))
    label(project, manager.member, Item.objects.all())
    assert manager.api.put(project.url("api-learned-queue"), {}).status_code == 200
    settle()
    reply = manager.api.get(project.url("api-learned-queue")).json()
    members = Item.objects.filter(audit_member=True).count()
    assert (reply["trained_on"], reply["lift"]["n"]) == (200 - members, members)
    assert reply["lift"]["low"] > 2
    assert "times as common" in manager.client.get(project.url("learned-queue")).text


def test_it_is_refitted_as_labels_come_in(project, taught, person, settle):
    before = LearnedRanking.objects.get().trained_on
    label(project, person().member, Item.objects.filter(labelled=0, audit_member=False)[:20])
    settle()
    assert LearnedRanking.objects.get().trained_on == before + 20


def test_a_column_that_holds_the_answer_is_not_learnt_from(project, configure, person, settle):
    configure(learned_queue={})
    answers = {f"t{n}": "failure" if fails(f"t{n}") else "success" for n in range(60)}
    rows = [
        NewItem(name, {"text": "Same", "outcome": said, "Human Label": said})
        for name, said in answers.items()
    ]
    store_items(project, rows)
    label(project, person().member, Item.objects.all())
    settle()
    assert LearnedRanking.objects.get().ranker["encoder"]["values"] == []


def test_before_any_label_it_looks_where_judges_disagree(project, configure, settle):
    configure(learned_queue={"target": "judge_errors"})
    arrive(project, range(6))
    for judge, doubted in (("first", ()), ("second", (3, 5)), ("third", (5,))):
        said = {f"t{n}": "failure" if n in doubted else "success" for n in range(6)}
        import_verdicts(
            project,
            [{"item": i, "judge": judge, "scheme": "outcome", "samples": [s]} for i, s in said.items()],
        )
    settle()
    assert queue_order()[:3] == ["t5", "t3", "t0"]
    assert Item.objects.get(external_id="t5").badge == "Likely judge error: other judges disagree"


def test_turning_it_off_restores_the_order(project, taught, person, settle):
    reply = person().client.post(project.url("learned-queue"), {"scheme": "outcome", "off": ""})
    assert reply.status_code == 302
    settle()
    assert queue_order() == [f"t{n}" for n in range(150, 200)]
    assert not Item.objects.exclude(badge="").exists()


def test_it_asks_which_labels_are_failures_when_it_cannot_tell(configure):
    scheme = {"annotation_type": "radio", "name": "side", "labels": ["A", "B"]}
    with pytest.raises(Refused, match="failure_labels"):
        configure(annotation_schemes=[scheme], learned_queue={})
