from datetime import timedelta

import pytest
from django.db.models import F

from annotation.blindness import expose
from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Exposure, Item, Lane
from annotation.queue import has_work, next_assignment, skip, submit
from stats.audit import weighted_sample
from triage.audit.sample import read_audit

SUCCESS = {"outcome": "success"}


@pytest.fixture
def reviewer(project, configure, person):
    configure(triage={})
    arrive(project, range(200))
    return person("annotator").access


def arrive(project, numbers):
    rows = [NewItem(f"t{n}", {"text": "Task", "status": "error" if n % 4 == 0 else "ok"}) for n in numbers]
    store_items(project, rows)


def review(access, count):
    served = []
    for _ in range(count):
        served.append(next_assignment(access).assignment)
        submit(access, served[-1].pk, SUCCESS)
    return served


def by_draw(**lookup):
    return list(Item.objects.filter(audit_member=True, **lookup).order_by("audit_draw"))


def sampled():
    audit = read_audit(Item.objects.all(), "outcome")
    sample = weighted_sample(audit.periods, audit.members)
    return set(audit.items[sample.rows]), sample, audit


def test_every_fifth_assignment_is_the_lowest_waiting_draw(reviewer):
    for _ in range(4):
        assert {each.lane for each in review(reviewer, 4)} == {Lane.PRIORITY}
        lowest = by_draw(has_blind_label=False)[0]
        [fifth] = review(reviewer, 1)
        assert (fifth.lane, fifth.item_id) == (Lane.AUDIT, lowest.pk)


def test_a_share_of_zero_turns_the_lane_off(reviewer, configure):
    configure(audit={"share": 0})
    assert {each.lane for each in review(reviewer, 10)} == {Lane.PRIORITY}


def test_the_sample_is_a_prefix_whichever_lane_labelled_it(reviewer):
    served = review(reviewer, 50)
    members = by_draw()
    first_waiting = next(place for place, item in enumerate(members) if not item.has_blind_label)
    items, sample, _ = sampled()
    assert items == {item.pk for item in members[:first_waiting]}
    assert items & {each.item_id for each in served if each.lane == Lane.PRIORITY}
    assert any(item.has_blind_label for item in members[first_waiting:])
    assert sample.weights.sum() == pytest.approx(200)


def test_two_people_never_hold_the_same_audit_item(reviewer, person):
    Item.objects.update(settled=True)
    held = [next_assignment(access).item for access in (reviewer, person("annotator").access)]
    assert held == by_draw()[:2]


def test_the_audit_goes_on_when_the_priority_lane_is_empty(reviewer):
    Item.objects.update(settled=True)
    members = by_draw()
    assert [each.item_id for each in review(reviewer, len(members))] == [item.pk for item in members]
    assert not has_work(reviewer)


def test_a_skipped_item_is_non_response_until_someone_else_labels_it(reviewer, person):
    Item.objects.update(settled=True)
    skipped = next_assignment(reviewer).assignment
    skip(reviewer, skipped.pk)
    review(reviewer, 3)
    items, sample, audit = sampled()
    assert (len(items), list(audit.items[sample.non_response])) == (3, [skipped.item_id])
    assert review(person("annotator").access, 1)[0].item_id == skipped.item_id
    items, sample, _ = sampled()
    assert (len(items), len(sample.non_response)) == (4, 0)


def test_an_item_whose_verdict_was_seen_is_passed_over(reviewer):
    Item.objects.update(settled=True)
    first, *rest = by_draw()
    expose(reviewer, [first.pk], Exposure.Kind.VERDICT)
    review(reviewer, 3)
    items, sample, _ = sampled()
    assert (items, len(sample.non_response)) == ({item.pk for item in rest[:3]}, 1)


def test_seeing_every_verdict_does_not_let_the_priority_lane_into_the_sample(project, reviewer):
    review(reviewer, 20)
    members = by_draw(has_blind_label=False)
    import_labels(project, [NewLabel(item.pk, reviewer.member.pk, SUCCESS) for item in members[15:-1]])
    expose(reviewer, [item.pk for item in members[:15]], Exposure.Kind.VERDICT)
    before = sampled()[0]
    assert review(reviewer, 5)[-1].item_id == members[-1].pk
    assert sampled()[0] == before


def test_an_assisted_label_leaves_the_item_to_the_audit(project, reviewer, person):
    first = by_draw()[0]
    import_labels(project, [NewLabel(first.pk, person().member.pk, {"outcome": "failure"}, saw_verdict=True)])
    assert review(reviewer, 5)[-1].item_id == first.pk
    items, _, audit = sampled()
    assert first.pk in items
    assert audit.gold[list(audit.items).index(first.pk)] == "success"


def test_later_arrivals_leave_the_earlier_sample_whole(project, reviewer):
    review(reviewer, 50)
    before = sampled()[0]
    Item.objects.update(arrived_at=F("arrived_at") - timedelta(days=1))
    arrive(project, range(200, 800))
    items, sample, _ = sampled()
    assert (items, list(sample.covered)) == (before, [True, False])
    review(reviewer, 25)
    items, sample, _ = sampled()
    assert items > before
    assert sample.weights.sum() == pytest.approx(800)
