import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.models import Label
from tests.conftest import OUTCOME

expect.set_options(timeout=30_000)

SPANS = {"annotation_type": "span", "name": "marks", "labels": ["time", "other"]}
EVERY_TYPE = [
    {
        **OUTCOME,
        "required": True,
        "labels": [{"name": "success", "key_value": "s", "tooltip": "Done"}, "failure"],
    },
    {"annotation_type": "select", "name": "topic", "labels": ["booking", "refund"]},
    {"annotation_type": "likert", "name": "help", "size": 5, "min_label": "Useless", "max_label": "Ideal"},
    {"annotation_type": "likert", "name": "tone", "labels": ["Rude", "Neutral", "Warm"]},
    {"annotation_type": "multiselect", "name": "faults", "labels": ["policy", "tools", "facts"]},
    {"annotation_type": "text", "name": "why", "multiline": True},
    SPANS,
]
SCRIPT = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
MESSAGES = [
    {"role": "system", "content": "A long policy.\n" * 40},
    {"role": "user", "content": "مرحبا بالعالم"},
    {
        "role": "assistant",
        "content": SCRIPT,
        "tool_calls": [{"function": {"name": "pay", "arguments": '{"n": 1}'}}],
    },
    {"role": "tool", "content": "Error: declined"},
    {"role": "assistant", "content": "one\r\ntwo\r\nthree"},
]
EDGES = """(element, word) => {
  const range = new Range(), node = element.firstChild, start = node.data.indexOf(word);
  element.scrollIntoView({block: "center"});
  range.setStart(node, start);
  range.setEnd(node, start + word.length);
  return range.getBoundingClientRect().toJSON();
}"""


def drag_over(tab, selector, word):
    box = tab.locator(selector).last.evaluate(EDGES, word)
    middle = box["y"] + box["height"] / 2
    tab.mouse.move(box["left"] + 1, middle)
    tab.mouse.down()
    tab.mouse.move(box["right"] - 1, middle, steps=2)
    tab.mouse.up()


def test_every_scheme_type_by_keyboard(open_page, configure, add, stored):
    configure(annotation_schemes=EVERY_TYPE)
    add("a", "b")
    tab = open_page()
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("outcome: an answer is required")
    tab.keyboard.type("s243")
    tab.keyboard.type("1233]")
    tab.keyboard.type("Line 1\nLine 2")
    tab.keyboard.press("Escape")
    tab.keyboard.type("nA note")
    tab.keyboard.press("Control+Enter")
    expect(tab.locator("#rv-id")).to_have_text("b")
    answers = {"outcome": "success", "topic": "refund", "help": 4, "tone": 3, "faults": ["policy", "tools"]}
    assert stored() == {"a": answers | {"why": "Line 1\nLine 2", "marks": []}}

    # The saved answers fill the form, so saving them again changes nothing.
    for key, item in (("u", "a"), ("Enter", "b")):
        tab.keyboard.press(key)
        expect(tab.locator("#rv-id")).to_have_text(item)
    assert Label.objects.get().note == "A note"

    tab.keyboard.press("Shift+S")
    expect(tab.get_by_role("dialog", name="Skip this item")).to_be_visible()


def test_spans_count_code_points_and_may_overlap(open_page, configure, add, stored):
    configure(annotation_schemes=[SPANS])
    add("a", "b", text="Ship it 🚀 today", messages=MESSAGES)
    tab = open_page()
    drag_over(tab, "[data-field=text]", "today")
    tab.keyboard.press("1")
    drag_over(tab, "[data-field=text]", "it 🚀 to")
    tab.locator(".af-offer").get_by_role("button", name="other").click()
    tab.get_by_role("button", name="time", exact=True).click()
    drag_over(tab, "[data-step='5']", "three")
    drag_over(tab, "[data-step='5']", "one")
    tab.get_by_role("button", name="Remove the span “one”").click()
    tab.reload()
    expect(tab.locator(".af-spans bdi")).to_have_text(["today", "it 🚀 to", "three"])
    tab.keyboard.press("Enter")
    expect(tab.locator("#rv-id")).to_have_text("b")
    assert stored()["a"]["marks"] == [
        {"start": 5, "end": 12, "label": "other"},
        {"start": 10, "end": 15, "label": "time"},
        {"start": 10, "end": 15, "label": "time", "field": "messages", "step": 5},
    ]
    tab.keyboard.press("u")
    expect(tab.locator(".af-spans bdi")).to_have_text(["it 🚀 to", "today", "three"])
    assert tab.evaluate("[...CSS.highlights.get('span-2')].map(String)") == ["it 🚀 to"]


def test_reading_a_trace(open_page, configure, add):
    configure(instance_display={"fields": [{"key": "messages", "type": "eval_trace"}]})
    add("a", messages=MESSAGES)
    tab = open_page()
    said, call, system = (tab.locator(each).first for each in (".tv-assistant", ".tv-call", ".tv-system"))
    expect(said).to_contain_text(SCRIPT)
    assert tab.evaluate("window.ran") is None
    expect(tab.locator(".tv-user .tv-text")).to_have_css("direction", "rtl")

    call.click()
    expect(tab.locator(".tv-related")).to_have_count(3)
    assert call.bounding_box()["y"] == said.bounding_box()["y"]
    tab.keyboard.press("t")
    assert call.bounding_box()["y"] > said.bounding_box()["y"]

    assert system.bounding_box()["height"] < 150
    tab.keyboard.type("kkko")
    assert system.bounding_box()["height"] > 600

    tab.keyboard.press("r")
    expect(tab.get_by_role("dialog")).to_contain_text('"tool_calls": [')
    tab.keyboard.press("Escape")
    tab.keyboard.press("?")
    expect(tab.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 820)])
def test_axe_finds_nothing_serious(theme, width, tab, open_page, project, configure, add, judge):
    def check():
        found = Axe().run(tab).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []

    configure(annotation_schemes=EVERY_TYPE, annotation_guidelines="Be **fair**.", triage={"enabled": True})
    add("a", messages=MESSAGES, status="error")
    tab.emulate_media(color_scheme=theme)
    tab.set_viewport_size({"width": width, "height": 1100})
    open_page()
    check()
    tab.keyboard.type("s\n")
    expect(tab.get_by_text("Nothing to review")).to_be_visible()
    check()
    for path in ("/", project.url("my-history")):
        tab.goto(path)
        check()
