from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from annotation.items import NewItem, item_named, set_signals, store_items
from annotation.labels import NewLabel, adjudicate, import_labels
from annotation.leases import renew
from annotation.models import Assignment, Item, Label
from annotation.queue import has_work, next_assignment, skip, submit
from tenancy.errors import Conflict, NotFound, Refused
from tenancy.scopes import project_scope

SUCCESS = {"outcome": "success"}


@pytest.fixture(autouse=True)
def _no_audit(configure):
    configure(audit={"share": 0})


def add(project, *names, **data):
    return store_items(project, [NewItem(name, {"text": f"Task {name}", **data}) for name in names]).ids


def drain(access):
    order = []
    while served := next_assignment(access):
        order.append(served.item.external_id)
        submit(access, served.assignment.pk, SUCCESS)
    return order


def expire_leases():
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def test_a_late_error_is_served_before_earlier_clean_traces(project, configure, person):
    configure(triage={"enabled": True})
    add(project, "morning-1", "morning-2")
    add(project, "low", score=0.2)
    add(project, "afternoon", status="ERROR")
    add(project, "disliked", feedback="👎")
    assert drain(person("annotator").access) == ["afternoon", "disliked", "low", "morning-1", "morning-2"]


def test_a_late_signal_moves_an_item_up(project, configure, person):
    configure(triage={})
    ids = add(project, "a", "b")
    set_signals(project, {ids["b"]: {"feedback": "negative"}})
    served = next_assignment(person("annotator").access)
    assert (served.item.external_id, served.badge) == ("b", "Negative feedback")


def test_fixed_order_still_shows_badges(project, configure, person):
    configure(triage={}, assignment_strategy={"name": "fixed_order"})
    add(project, "z", status="error")
    add(project, "a")
    add(project, "m", status="error")
    annotator = person("annotator").access
    assert next_assignment(annotator).badge == "Agent errored"
    assert drain(annotator) == ["z", "a", "m"]


def test_random_order_is_shuffled_by_its_seed(project, configure, person):
    names = [f"{n:02}" for n in range(12)]
    configure(assignment_strategy="random", random_seed=1, num_annotators_per_item=3)
    add(project, *names)
    first, second = drain(person("annotator").access), drain(person("annotator").access)
    configure(random_seed=2)
    assert sorted(first) == names != first == second != drain(person("annotator").access)


def test_least_annotated_goes_to_the_item_with_fewest_labels(project, configure, person):
    configure(assignment_strategy="least_annotated", num_annotators_per_item=3)
    ids = add(project, "two", "one", "none")
    a, b = person("annotator").member.pk, person("annotator").member.pk
    import_labels(
        project, [NewLabel(ids[name], who, SUCCESS) for name, who in (("two", a), ("two", b), ("one", a))]
    )
    assert drain(person("annotator").access) == ["none", "one", "two"]


def test_asking_again_gives_the_same_lease_and_others_get_another_item(project, person):
    add(project, "a", "b")
    first, second, third = (person("annotator").access for _ in range(3))
    held = next_assignment(first).assignment
    assert next_assignment(first).assignment == held
    assert next_assignment(second).item.external_id == "b"
    assert next_assignment(third) is None
    assert (has_work(first), has_work(third), renew(first, held.pk), renew(second, held.pk)) == (1, 0, 1, 0)


def test_an_abandoned_lease_goes_to_someone_else_and_the_cap_holds(project, person):
    add(project, "a")
    slow, quick = person("annotator").access, person("annotator").access
    abandoned = next_assignment(slow).assignment
    expire_leases()
    assert drain(quick) == ["a"]
    with pytest.raises(Conflict, match="someone else"):
        submit(slow, abandoned.pk, SUCCESS)
    assert Label.objects.count() == 1


def test_a_late_answer_counts_while_the_item_has_room(project, person):
    add(project, "a", "b")
    slow, other = person("annotator").access, person("annotator").access
    next_assignment(other)
    late = next_assignment(slow).assignment
    expire_leases()
    has_work(person("annotator").access)
    assert Item.objects.filter(held=0).count() == 2
    submit(slow, late.pk, SUCCESS)
    assert drain(other) == ["a"]


def test_a_repeated_submit_stores_one_label_and_a_changed_one_revises(project, person):
    add(project, "a")
    annotator = person("annotator").access
    assignment = next_assignment(annotator).assignment.pk
    assert submit(annotator, assignment, SUCCESS) == submit(annotator, assignment, SUCCESS)
    submit(annotator, assignment, {"outcome": "failure"})
    assert list(Label.objects.order_by("pk").values_list("answers__outcome", "is_current")) == [
        ("success", False),
        ("failure", True),
    ]
    assert (item_named("a").labelled, item_named("a").gold.get().value) == (1, "failure")


def test_a_bad_answer_or_anothers_assignment_is_refused(project, person):
    add(project, "a")
    annotator = person("annotator").access
    assignment = next_assignment(annotator).assignment.pk
    with pytest.raises(Refused, match="not one of its labels"):
        submit(annotator, assignment, {"outcome": "maybe"})
    with pytest.raises(NotFound):
        submit(person("annotator").access, assignment, SUCCESS)
    assert next_assignment(annotator).assignment.pk == assignment


def test_a_skipped_item_goes_to_others_only(project, person):
    add(project, "a", "b")
    annotator = person("annotator").access
    skip(annotator, next_assignment(annotator).assignment.pk, "Not my language")
    assert (drain(annotator), drain(person("annotator").access)) == (["b"], ["a"])


def test_quota_and_overlap(project, configure, person):
    configure(num_annotators_per_item={"default": 1, "overlap_sample": {"fraction": 0.3, "count": 2}})
    add(project, *map(str, range(40)))
    assert len(drain(person("annotator").access)) == 40
    overlap = Item.objects.filter(wanted=2).count()
    assert 5 < overlap < 20
    configure(max_annotations_per_user=3)
    assert len(drain(person("annotator").access)) == 3
    configure(max_annotations_per_user=-1)
    assert len(drain(person("annotator").access)) == overlap - 3
    assert drain(person("annotator").access) == []


def test_undoing_a_skip_does_not_exceed_the_quota(project, configure, person):
    configure(max_annotations_per_user=1)
    add(project, "a", "b")
    annotator = person("annotator").access
    skipped = next_assignment(annotator).assignment.pk
    skip(annotator, skipped)
    next_assignment(annotator)
    submit(annotator, skipped, SUCCESS)
    assert (drain(annotator), drain(person("annotator").access)) == ([], ["b"])


def test_an_adjudicated_item_leaves_the_queue_for_good(project, configure, person):
    add(project, "a")
    adjudicate(person().access, item_named("a"), SUCCESS)
    configure(num_annotators_per_item=3)
    assert next_assignment(person("annotator").access) is None


def test_the_api_serves_displayed_fields_only_in_a_fixed_number_of_queries(
    project, configure, person, django_assert_max_num_queries
):
    configure(instance_display={"fields": [{"key": "text"}]}, triage={})
    add(project, "a", "b", secret="hidden", status="error")
    api = person("annotator").api
    served = api.post(project.url("api-queue-next")).json()
    assert served["item"] == {"id": "a", "text": "Task a"}
    with django_assert_max_num_queries(16):  # four of them are the test's savepoints
        reply = api.post(project.url("api-submit", served["assignment"]), {"answers": SUCCESS}).json()
    assert (reply["next"]["item"]["id"], reply["next"]["badge"]) == ("b", "Agent errored")
    assert api.post(project.url("api-submit", reply["next"]["assignment"]), {"answers": SUCCESS}).json() == {
        "next": None
    }
    assert api.post(project.url("api-queue-next")).status_code == 204


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("cap", [1, 3])
def test_eight_annotators_drain_a_thousand_items_to_exactly_the_cap(project, configure, person, cap):
    configure(num_annotators_per_item=cap, audit={"share": 0.2}, triage={"signal_field": "n"})
    store_items(project, [NewItem(str(n), {"text": "Task", "n": n % 7}) for n in range(1000)])

    def work(access):
        try:
            with project_scope(project):
                return drain(access)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        done = list(pool.map(work, [person("annotator").access for _ in range(8)]))
    assert all(len(own) == len(set(own)) for own in done)
    assert Counter(Label.objects.values_list("item__external_id", flat=True)) == {
        str(n): cap for n in range(1000)
    }
    assert not Item.objects.exclude(labelled=cap, held=0).exists()
