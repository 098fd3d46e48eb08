from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django_scopes import scopes_disabled

from annotation import digests
from annotation.filters import filter_items
from annotation.items import FEW, NewItem, delete_items, item_named, set_signals, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Content, Item, Label, PayloadDigest, SearchDigest
from annotation.queue import next_assignment, submit
from tenancy.models import Project
from tenancy.scopes import project_scope
from tenancy.sections import update_config
from tenancy.sql import fetch


def counts(stored):
    return stored.created, stored.updated, stored.unchanged


def test_an_item_is_stored_the_same_alone_and_among_many(project, configure):
    configure(triage={})
    data = {"text": 'Grüße\n"\\n" \u2028', "status": "error", "metadata": {"n": 2**70, "f": 0.1}}
    items = [NewItem(f"é{n}", data | {"n": n}, {"feedback": n}) for n in reversed(range(FEW + 1))]

    def stored(batches):
        for batch in batches:
            store_items(project, batch)
        rows = list(Item.objects.order_by("pk").values())
        payloads = list(Item.objects.order_by("pk").values_list("content__data", flat=True))
        delete_items(project, [row["id"] for row in rows])
        return [row | dict.fromkeys(["id", "content_id", "arrived_at"]) for row in rows], payloads

    rows, payloads = stored([items])
    assert (rows, payloads) == stored([items[:1], items[1:]])
    assert payloads == [item.data for item in items]


def test_a_sender_that_holds_old_settings_scores_by_the_new(project, configure):
    outdated = Project.objects.get()
    configure(triage={})
    store_items(outdated, [NewItem("a", {"status": "error"})])
    assert item_named("a").priority == 100


def test_storing_a_few_items_holds_up_rescoring(project):
    fresh = Project.objects.create(organisation=project.organisation, slug="fresh")
    held = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    [(before,)] = fetch(held)
    with project_scope(fresh):
        store_items(fresh, [NewItem("a", {})])
    assert fetch(held) == [(before + 1,)]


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
@pytest.mark.parametrize("few", [1, FEW])
def test_overlapping_batches_store_each_item_once_and_lose_no_key(project, monkeypatch, few):
    monkeypatch.setattr("annotation.items.FEW", few)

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


def test_digests_narrow_a_search_and_never_change_its_result(project, person, drain_jobs, monkeypatch):
    monkeypatch.setattr(digests, "LARGE", 1)
    for block in range(digests.BLOCKS_PER_STEP + 1):
        data = {"text": f"Straße número-{block} common", "tier": f'a "b" {block}'}
        store_items(project, [NewItem(f"É{block}", data)])
        fetch(f"SELECT setval('annotation_item_id_seq', nextval('annotation_item_id_seq') + {digests.BLOCK})")
    access = person().access

    def found(**params):
        return sorted(filter_items(access, params).values_list("external_id", flat=True))

    searches = [{"q": q} for q in ("NÚMERO-3 com", "é4", "common", "straße n", "absent")] + [
        {"signal": 'tier=A "b" 2'},
        *({"text": text} for text in ('A "b" 2', "NÚMERO-3 com", "common", "absent")),
    ]
    before = [found(**params) for params in searches]
    assert [len(each) for each in before] == [1, 1, 9, 9, 0, 1, 1, 1, 9, 0]
    with scopes_disabled():
        digests.digest_large_projects()
    drain_jobs()
    assert digests.narrowed(project, Item.objects.all(), "número-3").count() == 1
    assert digests.narrowed(project, Item.objects.all(), "número-3", PayloadDigest).count() == 1
    assert [found(**params) for params in searches] == before
    store_items(project, [NewItem("É1", {"text": "Was absent"}), NewItem("new", {"text": "Also absent"})])
    set_signals(project, {item_named("É5").pk: {"tier": "gold"}})
    assert (found(q="absent"), found(signal="tier=gold")) == (["new", "É1"], ["É5"])
    assert found(text="absent") == ["new", "É1"]
    delete_items(project, [item_named("É3").pk])
    for digest in (SearchDigest, PayloadDigest):
        assert [digest.objects.filter(words__contains=f"NÚMERO-{n}").count() for n in (3, 4)] == [0, 1]


def test_payloads_too_long_to_digest_are_still_searched(project, person, monkeypatch):
    monkeypatch.setattr(digests, "MOST_PAYLOAD_BYTES", 5)
    [item] = store_items(project, [NewItem("long", {"text": "needle"})]).ids.values()
    digests._digest_payloads(project, item // digests.BLOCK)
    assert PayloadDigest.objects.get().words is None
    assert filter_items(person().access, {"text": "needle"}).count() == 1


def test_a_project_that_the_statistics_have_not_seen_is_not_read_whole(project, make_project, person):
    older = make_project(org="older")
    store_items(older, [NewItem(str(n), {}) for n in range(40_000)])
    fetch("ANALYZE annotation_item")
    store_items(project, [NewItem(str(n), {}) for n in range(1000)])

    def rows_read():
        counts = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s"
        return fetch(counts, ["annotation_item"])[0][0]

    before = rows_read()
    store_items(project, [NewItem(f"new-{n}", {}) for n in range(100)])
    annotator = person("annotator").access
    for _ in range(5):
        submit(annotator, next_assignment(annotator).assignment.pk, {"outcome": "success"})
    assert rows_read() - before < 500
