import json

import pytest
from django.core.management import CommandError

from annotation.display import build_view
from annotation.models import Item, Label
from annotation.schemes import Span
from annotation.settings import TaskSettings
from judging.models import Prediction
from judging.versions import current_version
from tenancy.scopes import unsafe_open_project
from tests.ingestion.test_project_files import load

CONFIG = """
task_dir: .
output_annotation_dir: out/
data_files: [data.jsonl]
annotation_schemes:
  - {annotation_type: radio, name: ok, labels: [yes, no, none]}
  - {annotation_type: select, name: kind, labels: [a, b]}
  - {annotation_type: likert, name: stars, size: 5}
  - {annotation_type: multiselect, name: faults, labels: [rude, "0", slow]}
  - {annotation_type: span, name: names, labels: [ORG]}
  - {annotation_type: text, name: why}
"""


def pair(scheme, name, value=None, **more):
    return [{"schema": scheme, "name": name, **more}, name if value is None else value]


def prediction(item, label):
    fields = {"instance_id": item, "schema_name": "ok", "predicted_label": label, "model_name": "m"}
    return {f"{item}::ok": fields | {"confidence": 0.8, "reasoning": "Because."}}


FILES = {
    "data.jsonl": [{"id": "c01", "text": "Acme rocks"}, {"id": "c02", "text": "Seen only"}],
    "out/runtime_items.jsonl": [
        {"id": "webhook_1", "source": "webhook", "data": {"text": "From the journal"}}
    ],
    "ingested_traces/webhook_1.json": {"text": "A rejected duplicate"},
    "ingested_traces/webhook_2.json": {"text": "Only a copy"},
    "out/annotator-1/user_state.json": {
        "user_id": "annotator-1",
        "instance_id_to_label_to_value": {
            "c01": [
                pair("ok", "True"),
                pair("ok", "free_response", "Mostly"),
                pair("kind", "select-one", "b"),
                pair("stars", "4"),
                pair("faults", "0"),
                pair("faults", "slow", "false"),
                pair("why", "text_box", "Reads well"),
                pair("consent", "agreed"),
            ],
            "c02": [],
            "webhook_1": [pair("ok", "none")],
            "gone": [pair("ok", "False")],
        },
        "instance_id_to_span_to_value": {
            "c01": [pair("names", "ORG", "Acme", start=0, end=4, target_field="text")]
        },
    },
    "out/annotator-1/annotation_history.jsonl": [{"instance_id": "c01", "timestamp": "2026-05-06T07:08:09"}],
    "out/judge_alignment/comparisons.json": [{"username": "annotator-1", "instance_id": "webhook_1"}],
    "out/judge_alignment/predictions.json": {
        "v_1": prediction("c01", "False"),
        "v_2": prediction("c01", "True") | prediction("webhook_1", "none"),
    },
    "judge_calibration_output/llm_labels.jsonl": [
        {"model": "k3", "instance_id": "c01", "schema_name": "stars", "samples": ["4", None, "4"]}
    ],
}


@pytest.fixture
def config(db, tmp_path):
    for name, content in FILES.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        lines = name.endswith(".jsonl")
        path.write_text("\n".join(map(json.dumps, content)) if lines else json.dumps(content, indent=2))
    (config := tmp_path / "config.yaml").write_text(CONFIG)
    return config


def test_a_whole_potato_project_comes_over_once(config):
    said = load(config)
    assert "no item 'gone'" in said and "'consent' were left out" in said
    assert all(" 0 new, 0 updated" in line for line in load(config).splitlines() if " new, " in line)
    with unsafe_open_project(slug="loaded") as project:
        titles = dict(Item.objects.values_list("external_id", "title"))
        assert (titles["webhook_1"], titles["webhook_2"]) == ("From the journal", "Only a copy")
        blind, assisted = Label.objects.order_by("item")
        assert blind.answers == {
            "ok": "yes",
            "kind": "b",
            "stars": 4,
            "faults": ["0"],
            "names": [{"start": 0, "end": 4, "label": "ORG"}],
            "why": "Reads well",
        }
        assert (blind.blind, blind.note, blind.created_at.day) == (True, "ok: Mostly", 6)
        assert (assisted.blind, assisted.answers) == (False, {"ok": "none", "faults": [], "names": []})
        assert current_version(project, "ok").judge == "m (v_2)"
        assert set(Prediction.objects.filter(item=blind.item).values_list("version__judge", "value")) == {
            ("m (v_1)", "no"),
            ("m (v_2)", "yes"),
            ("k3", 4),
        }


def test_labels_are_not_passed_off_as_blind_when_the_record_is_damaged(config):
    (config.parent / "out/judge_alignment/comparisons.json").write_text('[{"username": "annot')
    with pytest.raises(CommandError, match="not blind"):
        load(config)
    with unsafe_open_project(slug="loaded"):
        assert not Label.objects.exists()


def bring_over(config, data, labels=(), spans=(), settings="", **state):
    """The answers that a person's work on one item becomes, its view, and what the command said."""
    (config.parent / "data.jsonl").write_text(json.dumps({"id": "c01", **data}))
    config.write_text(CONFIG + settings)
    state |= {
        "instance_id_to_label_to_value": {"c01": labels},
        "instance_id_to_span_to_value": {"c01": spans},
    }
    (config.parent / "out/annotator-1/user_state.json").write_text(json.dumps(state))
    said = load(config)
    with unsafe_open_project(slug="loaded") as project:
        label = Label.objects.get()
        return label, build_view(TaskSettings.of(project), label.content.data), said


def test_an_answer_that_no_longer_fits_is_left_out_alone_and_reported(config):
    labels = [
        *(pair("ok", "maybe"), pair("stars", "4"), pair("faults", "slow"), pair("faults", "dull")),
        pair("why", "second", "B"),
    ]
    spans = [pair("names", "PERSON", 1, start=0, end=4)]
    spent = {"instance_id_to_behavioral_data": {"c01": {"total_time_ms": 5500}}}
    label, _, said = bring_over(config, {"text": "Acme"}, labels, spans, **spent)
    assert (label.answers, label.seconds) == ({"stars": 4, "faults": ["slow"], "why": "second: B"}, 5.5)
    lost = "".join(line for line in said.splitlines() if "Left out, and the other answers kept" in line)
    assert all(name in lost for name in ("maybe", "dull", "PERSON"))


SPACED = "  Two  spaces,\ta tab\r\nand 🚀 then Globex  here."
TALK = [
    {"speaker": "User", "text": "Who\r\n  makes it?"},
    {"speaker": "Agent", "text": "I think\nInitech <b>does</b>."},
]


# Each whole word's offsets are those that Potato 2.12.1 stored when it was marked in Chromium.
@pytest.mark.parametrize(
    ("display", "value", "start", "end", "words"),
    [
        (None, SPACED, 28, 34, ["Globex"]),
        (None, "<b>Bold</b> &amp; x < y <tool_call>t</tool_call><br>so Globex wins.", 40, 46, ["Globex"]),
        (None, "<b>Bold</b> &amp; x", 0, 6, ["Bold</b> &amp;"]),
        ("type: text", SPACED, 32, 38, ["Globex"]),
        ("type: text", "Acme\n\nand <i>one</i>\nGlobex by number.", 18, 24, ["Globex"]),
        ("type: code", "a\r\nb\r\nc\r\n  Hooli", 9, 14, ["Hooli"]),
        ("type: dialogue, display_options: {show_turn_numbers: true}", TALK, 45, 52, ["Initech"]),
        ("type: dialogue", TALK, 18, 30, ["it?", "I"]),
        ("type: eval_trace", TALK, 0, 4, []),
        (None, "Shorter now", 20, 24, []),
    ],
)
def test_spans_cover_the_words_that_were_marked(config, display, value, start, end, words):
    settings = f"instance_display: {{fields: [{{key: text, {display}}}]}}" if display else ""
    spans = [pair("names", "ORG", 1, start=start, end=end)]
    label, view, said = bring_over(config, {"text": value}, [pair("stars", "4")], spans, settings)
    scheme = Span(name="names", labels=["ORG"])
    assert [scheme.quoted(span, view) for span in label.answers.get("names", [])] == words
    assert ("names" in label.answers) == bool(words) == ("Spans in 'text' were left out" not in said)
