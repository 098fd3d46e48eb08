from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from annotation.items import NewItem, item_named, set_signals, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Content, Item, Label
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sections import update_config


def counts(stored):
    return stored.created, stored.updated, stored.unchanged


def test_a_resend_merges_and_rescores_and_keeps_its_audit_draw(project, configure):
    configure(triage={})
    store_items(project, [NewItem("a", {"text": "Task", "n": 1})])
    before = item_named("a")
    assert counts(store_items(project, [NewItem("a", {"n": 1})])) == (0, 0, 1)
    configure(audit={"share": 1})
    assert counts(store_items(project, [NewItem("a", {"status": "error"}), NewItem("b", {})])) == (1, 1, 0)
    after = item_named("a")
    assert (after.content.data, after.priority) == ({"text": "Task", "n": 1, "status": "error"}, 100)
    assert (after.audit_draw, after.audit_share, item_named("b").audit_member) == (
        before.audit_draw,
        0.2,
        True,
    )
    assert after.contents.count() == 1


def test_a_label_keeps_the_content_that_it_was_made_on(project, person):
    [item] = store_items(project, [NewItem("a", {"text": "First"})]).ids.values()
    import_labels(project, [NewLabel(item, person().member.pk, {"outcome": "success"})])
    for text in ("Second", "Third"):
        store_items(project, [NewItem("a", {"text": text})])
    assert Label.objects.get().content.data == {"text": "First"}
    assert (item_named("a").title, Content.objects.count()) == ("Third", 2)


def test_signals_merge_at_depth_and_none_removes(project):
    [item] = store_items(project, [NewItem("a", {}, {"scores": {"x": 1, "y": 2}})]).ids.values()
    set_signals(project, {item: {"scores": {"x": None, "z": 3}}})
    assert item_named("a").signals == {"scores": {"y": 2, "z": 3}}


def test_signals_for_another_projects_item_are_ignored(project, make_project):
    other = make_project(org="other")
    [item] = store_items(other, [NewItem("a", {})]).ids.values()
    set_signals(project, {item: {"status": "error"}})
    with project_scope(other):
        assert item_named("a").signals == {}


def test_about_a_fifth_of_items_are_drawn_for_the_audit(project):
    store_items(project, [NewItem(str(n), {}) for n in range(2000)])
    assert 340 < Item.objects.filter(audit_member=True, audit_draw__lt=0.2).count() < 460
    assert not Item.objects.filter(audit_member=False, audit_draw__lt=0.2).exists()


def test_a_long_load_scores_by_rules_that_changed_meanwhile(project):
    update_config(Project.objects.get(), {"triage": {}}, actor=None)
    store_items(project, [NewItem("a", {"status": "error"})])
    assert item_named("a").priority == 100


@pytest.mark.django_db(transaction=True)
def test_overlapping_batches_store_each_item_once_and_lose_no_key(project):
    def send(sender):
        names = list(range(60))[:: 1 if sender % 2 else -1]
        try:
            with project_scope(project):
                return store_items(
                    project, [NewItem(str(n), {f"from_{sender}": True}) for n in names]
                ).created
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send, range(4))) == 60
    assert [len(item.content.data) for item in Item.objects.select_related("content")] == [4] * 60
