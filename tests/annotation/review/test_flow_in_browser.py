import re

import yaml
from django.utils import timezone
from playwright.sync_api import expect

from annotation.items import NewItem, store_items
from annotation.leases import release_expired
from annotation.models import Assignment, Flag, Label
from annotation.queue import next_assignment
from tests.conftest import PASSWORD
from tests.public_data import FOLDER, needs_public_data, rows

SUCCESS, FAILURE = {"outcome": "success"}, {"outcome": "failure"}
expect.set_options(timeout=30_000)


def press(tab, key, then):
    """Press a key, and wait until the item `then` is shown."""
    tab.keyboard.press(key)
    expect(tab.locator("#rv-id")).to_have_text(then)


def label_next(tab, key):
    shown = tab.locator("#rv-id").text_content()
    tab.keyboard.press(key)
    expect(tab.locator("#rv-id")).not_to_have_text(shown)
    return shown


def expire_leases():
    Assignment.objects.update(expires_at=timezone.now())
    release_expired()


@needs_public_data
def test_log_in_and_label_the_tool_errors_first(tab, project, configure, annotator, stored):
    config = yaml.safe_load((FOLDER / "agent_search.yaml").read_text(encoding="utf-8"))
    configure(**{key: config[key] for key in ("instance_display", "annotation_schemes", "triage")})
    configure(audit={"share": 0.2})
    store_items(project, [NewItem(row["id"], row) for row in rows("agent_search")])
    tab.goto("/annotate")
    tab.fill("[name=login]", annotator.user.username)
    tab.fill("[name=password]", PASSWORD)
    tab.keyboard.press("Enter")
    for _ in range(4):
        expect(tab.locator(".rv-item")).to_be_focused()
        expect(tab.locator("#rv-badge")).to_contain_text("Tool error")
        for part in (".tv-card >> nth=0", ".tv-answer", "#rv-form"):
            expect(tab.locator(part)).to_be_in_viewport(ratio=1)
        tab.keyboard.press("e")
        expect(tab.locator(".tv-failed.tv-current")).to_be_in_viewport()
        label_next(tab, "3")
    assert stored() == {row["id"]: FAILURE for row in rows("agent_search") if row["n_tool_errors"]}
    assert len(stored()) == 4


@needs_public_data
def test_label_twenty_real_traces_without_the_mouse(open_page, project, stored):
    traces = rows("agent_airline")[:21]
    store_items(project, [NewItem(row["id"], row) for row in traces])
    tab = open_page()
    for row in traces[:20]:
        expect(tab.locator(".tv-answer")).to_be_in_viewport(ratio=1)
        assert label_next(tab, "1" if row["outcome"] == "success" else "2") == row["id"]
    assert stored() == {row["id"]: {"outcome": row["outcome"]} for row in traces[:20]}
    assert all(label.seconds is not None for label in Label.objects.all())
    expect(tab.locator("#rv-progress")).to_contain_text("20 labelled · 1 left")


def test_undo_skip_flag_and_history(open_page, add, stored):
    add("a", "b", "c", "d")
    tab = open_page()
    press(tab, "1", then="b")
    press(tab, "u", then="a")
    expect(tab.get_by_label("success")).to_be_checked()
    press(tab, "2", then="b")
    assert (stored(), Label.objects.count()) == ({"a": FAILURE}, 2)

    tab.keyboard.press("f")
    tab.keyboard.type("Card 1234 shown\n")
    expect(tab.locator("#rv-flagged")).to_be_visible()
    tab.keyboard.press("s")
    tab.keyboard.type("Unsure")
    press(tab, "Enter", then="c")
    assert Flag.objects.get(item__external_id="b").reason == "Card 1234 shown"
    assert Assignment.objects.get(state="skipped").skip_reason == "Unsure"

    press(tab, "u", then="b")
    press(tab, "u", then="a")
    press(tab, "q", then="c")
    press(tab, "u", then="b")
    press(tab, "1", then="c")

    tab.keyboard.press("h")
    tab.get_by_role("link", name="Task a").press("Enter")
    expect(tab.get_by_label("failure")).to_be_checked()
    expect(tab.locator(".rv-item")).to_be_focused()
    tab.keyboard.press("1")
    expect(tab.get_by_role("row", name="Task a")).to_contain_text("success")
    assert stored() == {"a": SUCCESS, "b": SUCCESS}


def test_a_draft_returns_as_it_was_left_even_when_emptied(open_page, configure, add, stored):
    configure(triage={"enabled": True})
    add("a", "last")
    tab = open_page()
    note, failure = tab.get_by_label("Note"), tab.get_by_label("failure")

    def holds(text):
        expect(note).to_have_value(text)
        expect(failure).to_be_checked(checked=bool(text))

    press(tab, "1", then="last")
    failure.check()
    tab.keyboard.press("n")
    tab.keyboard.type("1 doubt")
    tab.keyboard.press("Escape")
    press(tab, "u", then="a")
    press(tab, "q", then="last")
    holds("1 doubt")

    last = tab.url
    expire_leases()
    add("urgent", status="error")
    tab.reload()
    expect(tab.locator("#rv-id")).to_have_text("last")
    holds("1 doubt")
    assert stored() == {"a": SUCCESS}

    note.fill("")
    tab.keyboard.press("Escape")
    tab.keyboard.press("Backspace")
    press(tab, "u", then="a")
    press(tab, "q", then="urgent")
    tab.goto(last)
    holds("")

    # Emptying a saved answer is a draft too.
    press(tab, "u", then="a")
    tab.keyboard.press("Backspace")
    tab.reload()
    expect(tab.get_by_label("success")).not_to_be_checked()


def test_a_save_without_a_connection_is_shown_and_retried(open_page, add, stored):
    add("a", "b")
    tab = open_page()
    tab.context.set_offline(True)
    tab.keyboard.press("2")
    expect(tab.get_by_role("alert")).to_contain_text("Not saved yet")
    tab.context.set_offline(False)
    expect(tab.locator("#rv-id")).to_have_text("b")
    assert stored() == {"a": FAILURE}


def test_a_save_whose_reply_is_lost_stores_one_label(tab, open_page, add, stored):
    saves = []

    def lose_the_first_reply(route):
        if route.request.method == "POST":
            saves.append(route.fetch())
            return route.abort() if len(saves) == 1 else route.fulfill(response=saves[-1])
        return route.continue_()

    add("a", "b")
    tab.route(re.compile("/annotate$"), lose_the_first_reply)
    press(open_page(), "1", then="b")
    assert (len(saves), stored(), Label.objects.count()) == (2, {"a": SUCCESS}, 1)


def test_keys_pressed_during_a_save_label_nothing_else(open_page, add, stored):
    add("a", "b")
    tab = open_page()
    # In one task, so that no reply can arrive between them.
    tab.evaluate("""() => ["1", "2", "Enter"].forEach((key) => document.activeElement.dispatchEvent(
        new KeyboardEvent("keydown", {key, bubbles: true, cancelable: true})))""")
    expect(tab.locator("#rv-id")).to_have_text("b")
    assert (stored(), Label.objects.count()) == ({"a": SUCCESS}, 1)


def test_two_people_get_different_items_and_a_lost_lease_is_explained(open_page, person, add, stored):
    add("a", "b")
    tab = open_page()
    assert next_assignment(person("annotator").access).item.external_id == "b"
    add("a")
    expire_leases()
    assert next_assignment(person("annotator").access).item.external_id == "a"
    tab.keyboard.press("1")
    expect(tab.get_by_role("alert")).to_contain_text("gone to someone else")
    press(tab, "q", then="b")
    # An expired lease loses nothing while the item has room.
    expire_leases()
    press(tab, "2", then="a")
    assert stored() == {"b": FAILURE}


def test_an_idle_annotator_is_told_of_new_work(open_page, add):
    tab = open_page()
    expect(tab.get_by_text("Nothing to review")).to_be_visible()
    add("late")
    expect(tab.get_by_text("New work has arrived")).to_be_visible()
    assert "New work" in tab.title()
    assert not Assignment.objects.exists()
    press(tab, "Enter", then="late")


def test_a_verdict_is_accepted_with_a_key(open_page, add, stored, judge):
    add("a", "b")
    tab = open_page()
    expect(tab.locator(".rv-verdict")).to_contain_text(re.compile("80% confident.*Running kappa 0.62", re.S))
    tab.keyboard.press("w")
    expect(tab.get_by_text("The refund was <b>never</b> issued.")).to_be_visible()
    press(tab, "a", then="b")
    assert stored() == {"a": FAILURE}
    assert Label.objects.get().saw_verdict
