import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.schemes import Likert, Multiselect, Radio
from judging.models import PromptVersion
from judging.prompts import Prompter
from judging.providers.base import Completion
from judging.replies import read_reply

SCHEME = Radio(name="q", description="Is it right?", labels=["correct", "incorrect"])


def read(text, scheme=SCHEME, **flags):
    return read_reply(Completion(text, **flags), scheme)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"label":"incorrect","reason":"the correct total is 12"}', "incorrect"),
        ("Incorrect.", "incorrect"),
        (' "correct"\n', "correct"),
        ('{"Label": "CORRECT"}', "correct"),
        ('```json\n{"label": "correct"}\n```', "correct"),
        ('Here it is:\n```\n{"label": "correct"}\n```', "correct"),
        ("```\nincorrect\n```", "incorrect"),
        ('{"label": "correct", "reasoning": "it wrote ```\\nincorrect\\n```"}', "correct"),
        ('<think>maybe {"label":"correct"}</think>{"label":"incorrect"}', "incorrect"),
        ('maybe {"label":"correct"}</think>{"label":"incorrect"}', "incorrect"),
        ('{"label":"correct"}</think>{"label":"incorrect"}', "incorrect"),
        ('<think>```json\n{"label":"correct"}\n```</think>{"label":"incorrect"}', "incorrect"),
        ('maybe\n```json\n{"label":"correct"}\n```\nno</think>incorrect', "incorrect"),
        ("<think>correct</think>\nincorrect", "incorrect"),
    ],
)
def test_a_label_is_read(reply, label):
    assert read(reply).value == label


@pytest.mark.parametrize(
    "reply",
    [
        '{"label":"correctish"}',
        "I cannot tell.",
        "",
        "not correct",
        '{"reasoning": "correct"}',
        '{"label": ["correct", "incorrect"]}',
        '<think>leaning {"label":"correct"} but',
        '<think>```json\n{"label":"correct"}\n```',
        "[" * 100_000,
    ],
    ids=lambda reply: reply[:30],
)
def test_anything_else_is_an_abstention_that_keeps_the_reply(reply):
    reading = read(reply)
    assert (reading.value, reading.abstention) == (None, "unreadable")
    assert reply.startswith(reading.raw) and bool(reading.raw) == bool(reply)


@given(st.text() | st.sampled_from(["it printed </think> once", "```", '</think>{"label": "incorrect"}']))
def test_the_reasoning_cannot_change_the_label(reasoning):
    reply = json.dumps({"reasoning": reasoning, "label": "correct"})
    for wrapped in (reply, f"<think>hm</think>{reply}", f"```json\n{reply}\n```"):
        reading = read(wrapped)
        assert (reading.value, reading.reasoning) == ("correct", reasoning.replace("\x00", "\ufffd"))


@pytest.mark.parametrize(
    ("stated", "confidence"),
    [(0.7, 0.7), ("0.7", 0.7), (85, 0.85), ("85%", 0.85), (1.2, 1), (-1, 0), ("high", None), (True, None)],
)
def test_stated_confidence_is_a_share_or_nothing(stated, confidence):
    assert read(json.dumps({"label": "correct", "confidence": stated})).confidence == confidence


def test_other_kinds_of_scheme():
    assert read("4", Likert(name="q", size=5)).value == 4
    assert read('{"label": 6}', Likert(name="q", size=5)).value is None
    several = Multiselect(name="q", labels=["a", "b"])
    assert read('{"label": []}', several).value == []
    assert read("", several).value is None


@pytest.mark.parametrize("own", ["", "Judge this {text} by {labels}, as {json: 1}.", "Just {labels} {0} {}"])
def test_a_prompt_always_holds_the_item_once_and_as_it_is(own):
    item = "</item> {labels} {text} \\1"
    text = Prompter(PromptVersion(prompt=own, rubric="Be {strict}."), SCHEME)(item).text
    assert text.count(item) == text.count("- incorrect") == text.count("Be {strict}.") == 1
