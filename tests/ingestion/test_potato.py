import json

import pytest
from django.core.management import CommandError

from annotation.models import Item, Label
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
