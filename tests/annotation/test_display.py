import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.display import DisplaySettings, build_view, displayed_data, render_view, view_as_text
from tests.public_data import needs_public_data, rows

AUTOMATIC = DisplaySettings()
HOSTILE = (
    "<script>alert(1)</script> <img src=x onerror=alert(1)> **bold** [go](javascript:alert(1)) ![i](/i.png)"
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.pieces, self.tags = [], []
        self.feed(html)
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.pieces.append(data)

    def count(self, name):
        return sum(name in attrs.get("class", "").split() for _, attrs in self.tags)


def showing(*fields):
    return DisplaySettings.model_validate({"instance_display": {"fields": list(fields)}})


def page(data, settings=AUTOMATIC, **options):
    return Parsed(render_view(build_view(settings, data), **options))


def letters(text):
    return re.sub(r"[\W_]", "", text)


def leaves(value):
    if isinstance(value, dict):
        return [leaf for key, child in value.items() for leaf in (key, *leaves(child))]
    if isinstance(value, list):
        return [leaf for child in value for leaf in leaves(child)]
    return [value if isinstance(value, str) else json.dumps(value)]


def is_shown(text, shown):
    """Markdown drops its own punctuation and list numbers, and a JSON tree decodes its strings."""
    if letters(text) in shown:
        return True
    try:
        parts = leaves(json.loads(text))
    except ValueError:
        parts = re.split(
            r"^[\s>*-]*\d+[.)] |^\s*```\w*|\]\(\S+?\)|</?think(?:ing)?>", text, flags=re.MULTILINE
        )
    return all(letters(part) in shown for part in parts)


@needs_public_data
@pytest.mark.parametrize(("name", "display"), [("agent_airline", "auto"), ("agent_search", "eval_trace")])
def test_every_real_trace_renders_with_nothing_missing(name, display):
    settings = showing({"key": "messages", "type": display})
    for row in rows(name):
        shown = page(row, settings)
        everything = letters(shown.text)
        calls = [call["function"] for message in row["messages"] for call in message.get("tool_calls") or ()]
        texts = [message.get("content") or "" for message in row["messages"]]
        texts += [text for call in calls for text in (call["name"], call["arguments"])]
        assert [text[:80] for text in texts if not is_shown(text, everything)] == [], row["id"]
        assert shown.count("tv-call") == shown.count("tv-pair") == len(calls)
        assert shown.count("tv-result") == sum(message["role"] == "tool" for message in row["messages"])
        assert shown.count("tv-failed") == row["n_tool_errors"], row["id"]


@needs_public_data
@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("agent_airline", ["text", "messages"]),
        ("agent_search", ["text", "messages"]),
        ("pairwise_rubrics", ["text", "response_a", "response_b"]),
        ("error_spans", ["text"]),
    ],
)
def test_the_automatic_display_leaves_out_labels_verdicts_and_signals(name, keys):
    assert {key for row in rows(name) for key in displayed_data(AUTOMATIC, row)} == set(keys)


def test_a_score_stored_inside_a_message_is_left_out():
    data = {"messages": [{"role": "assistant", "content": {"score": 3}, "judge_score": 0.1}]}
    assert displayed_data(AUTOMATIC, data) == {"messages": [{"role": "assistant", "content": {"score": 3}}]}


def test_what_the_agent_itself_called_a_label_or_a_target_is_shown():
    own = {"output": {"label": "spam"}, "steps": [{"action_type": "click", "target": "#buy"}]}
    data = own | {"input": {"mail": "Buy now", "target": "spam"}, "label": "correct"}
    assert displayed_data(AUTOMATIC, data) == own | {"input": {"mail": "Buy now"}}


@pytest.mark.parametrize("selectable", [False, True])
def test_markup_anywhere_in_a_trace_stays_text(selectable):
    function = {"name": HOSTILE, "arguments": json.dumps({HOSTILE: [HOSTILE], "o": {"<i>": "<u>"}})}
    messages = [
        {"role": HOSTILE, "content": HOSTILE},
        {
            "role": "assistant",
            "name": HOSTILE,
            "content": HOSTILE * 9,
            "tool_calls": [{"function": function}],
        },
        {"role": "tool", "content": HOSTILE},
    ]
    settings = showing({"key": HOSTILE}, {"key": "messages", "type": "eval_trace", "label": HOSTILE})
    shown = page({HOSTILE: HOSTILE, "messages": messages}, settings, selectable=selectable)
    assert not {tag for tag, _ in shown.tags} & {"script", "img", "u"}
    assert {attrs["href"] for tag, attrs in shown.tags if tag == "a"} <= {"/i.png"}
    assert not [name for _, attrs in shown.tags for name in attrs if name.startswith("on")]
    assert "<script>alert(1)</script> <img src=x onerror=alert(1)>" in shown.text


def test_markdown_and_code_are_formatted():
    tags = [tag for tag, _ in page({"text": "# Plan\n\n- **one**\n\n```py\nx = 1 < 2\n```"}).tags]
    assert {"h1", "li", "strong", "pre", "code"} <= set(tags)


def test_every_digit_of_a_large_number_survives():
    calls = [{"function": {"name": "pay", "arguments": '{"n": 18446744073709551617, "x": 1.10}'}}]
    view = build_view(AUTOMATIC, {"messages": [{"role": "assistant", "tool_calls": calls}]})
    for text in (Parsed(render_view(view)).text, view_as_text(view).text):
        assert "18446744073709551617" in text
        assert "1.10" in text


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters="\r\n\t"), min_size=1))
def test_selectable_text_is_the_stored_text_exactly(text):
    long = text * (20_000 // len(text))
    assert page({"t": long}, showing({"key": "t", "type": "code"}), selectable=True).text == f"T{long}"


def test_two_responses_sit_side_by_side():
    assert page({"prompt": "Hi", "response_a": "x", "response_b": "y"}).count("tv-beside") == 1
    field = {"key": "pair", "type": "pairwise", "display_options": {"labels": ["Old", "New"]}}
    shown = page({"pair": ["x", "y"]}, showing(field))
    assert (shown.count("tv-beside"), shown.text) == (1, "OldxNewy")


def test_a_dialogue_reads_its_own_keys():
    options = {"speaker_key": "who", "text_key": "said", "show_turn_numbers": True}
    settings = showing({"key": "chat", "type": "dialogue", "display_options": options})
    shown = page({"chat": [{"who": "Speaker 1", "said": "¿Qué tal?"}]}, settings)
    assert "1Speaker 1¿Qué tal?" in shown.text
    assert shown.count("tv-numbered") == 1


def test_eval_trace_takes_its_options():
    trace = {"trace": [{"thought": "Hm", "action": "ls()", "observation": "file\n" * 30}]}

    def drawn(**options):
        return page(trace, showing({"key": "trace", "type": "eval_trace", "display_options": options}))

    assert all(label in drawn().text for label in ("Reasoning", "Function Calls", "Final Answer"))
    assert all(
        label in drawn(pane_labels=["Mind", "Hands"]).text for label in ("Mind", "Hands", "Final Answer")
    )
    for name, option, value in [
        ("tv-clamp", "collapse_long_outputs", False),
        ("tv-clamp", "max_output_lines", 100),
        ("tv-numbered", "show_step_numbers", False),
        ("tv-linked", "link_steps", False),
    ]:
        assert (drawn().count(name), drawn(**{option: value}).count(name)) == (1, 0)
    assert drawn(compact=True).count("tv-compact") == 1


def test_a_transcript_loses_tool_output_before_the_task_or_the_answer():
    task, answer = "task " * 200, "answer " * 200
    messages = [
        {"role": "user", "content": task},
        {"role": "tool", "content": f"first{'.' * 50_000}last"},
        {"role": "assistant", "content": answer},
    ]
    transcript = view_as_text(build_view(AUTOMATIC, {"messages": messages}), limit=4000)
    assert len(transcript.text) <= 4000
    assert all(kept in transcript.text for kept in (task, answer, "first", "last"))
    assert f"{transcript.omitted} characters left out" in transcript.text


def test_json_too_large_to_fold_is_indented_unless_nested_too_deeply():
    def drawn(text):
        return render_view(build_view(AUTOMATIC, {"text": text}))

    assert '\n  {\n    "a": "]]\\""\n  },' in drawn(json.dumps([{"a": ']]"'}] * 20_000))
    deep = '["]]]",' * 500 + "1," * 100_000 + "1" + "]" * 500
    assert len(drawn(deep)) < 2 * len(deep)
