"""Whole studies on what real models and people said of public data, with the models replayed over HTTP."""

import json

import pytest

from annotation.settings import TaskSettings
from tests.fakes.replay import by_model, replay
from tests.public_data import expected, needs_public_data, rows

pytestmark = needs_public_data


def close(value):
    return pytest.approx(value, abs=1e-6)


@pytest.fixture
def replayed(lab, configure):
    def run(scheme, data, recorded, models, **settings):
        configure(
            annotation_schemes=[{"name": "q", "description": "Judge it.", **scheme}],
            instance_display={"fields": [{"key": "text", "type": "text"}]},
        )
        data = [row | {"text": row.get("text") or row["id"]} for row in data]
        lab.store([{"id": row["id"], "text": row["text"]} for row in data])
        for name in sorted({name for row in data for name in row["human"]}):
            lab.label(name, {row["id"]: row["human"][name] for row in data if name in row["human"]}, "q")
        lab.model(replay(data, recorded, TaskSettings.of(lab.project)))
        judges = [lab.judge(name, concurrency=16) for name in models]
        study = lab.run(models=judges, sampling={"strategy": "all"}, **settings)
        assert lab.phase(study) == "completed"
        page = lab.manager.client.get(lab.project.url("study", study))
        report = lab.report(study)
        assert report["recommendation"]["verdict"] in page.text
        return report, study

    return run


def test_radio(replayed):
    wanted = expected()["error_detection"]
    data = [row for row in rows("error_detection") if row["judges_k5"]]
    scheme = {"annotation_type": "radio", "labels": wanted["labels"]}
    report, _ = replayed(scheme, data, by_model("judges_k5"), wanted["k5"], k_samples=5)
    models = report["schemas"]["q"]["per_model"]
    for name, figures in wanted["k5"].items():
        found = models[name]
        assert (found["n"], found["n_abstained"]) == (figures["n"], 150 - figures["n"])
        assert [list(row.values()) for row in found["confusion_matrix"].values()] == figures["confusion"]
        assert (found["accuracy"], found["kappa"]) == close((figures["accuracy"], figures["kappa"]))
        assert found["f1_macro"] == close(figures["macro_f1"])
        assert found["calibration"]["ece"] == close(figures["ece_over_k"])
        assert found["calibration"]["brier"] == close(figures["brier_over_k"])
    gpt4 = models["gpt-4-0125-preview"]
    assert (round(gpt4["accuracy"], 3), round(gpt4["calibration"]["ece"], 3)) == (0.587, 0.371)
    assert not gpt4["calibration"]["separates"]
    assert [row["model"][:7] for row in report["ranking"]] == ["gpt-3.5", "gpt-4-0", "mixtral"]
    assert report["recommendation"]["verdict"] == "Do not trust any of these judges."


@pytest.mark.parametrize("part", ["real", "synth"])
def test_likert(replayed, part):
    wanted = expected()["dialogue_likert"][part]
    data = [row for row in rows("dialogue_likert") if row["part"] == part]
    [model] = data[0]["judges"]
    scheme = {"annotation_type": "likert", "size": 4}
    report, _ = replayed(scheme, data, by_model(), [model], human={"gold": "majority"})
    assert report["recommendation"]["verdict"] == f"Do not trust {model}."
    assert report["recommendation"]["model"] is None
    found = report["schemas"]["q"]
    if part == "real":
        for figure in ("accuracy", "mae", "kappa", "kappa_linear", "kappa_quadratic"):
            assert found["per_model"][model][figure] == close(wanted["recorded_sample"][figure])
    else:
        people = found["iaa"]["people"]["krippendorff"]
        assert people["alpha_ordinal"] == close(wanted["among_humans"]["alpha_ordinal"])
        assert people["alpha"] == close(wanted["among_humans"]["alpha_interval"])
        assert "People agree poorly" in " ".join(report["recommendation"]["reasons"])


def test_multiselect(replayed):
    wanted = expected()["error_types"]
    # The id in the text tells equal texts apart.
    data = [row | {"text": row["id"]} for row in rows("error_types") if row["split"] == "test"]
    scheme = {"annotation_type": "multiselect", "labels": wanted["labels"]}
    report, _ = replayed(scheme, data, by_model(), ["o3-mini"])
    found, figures = report["schemas"]["q"]["per_model"]["o3-mini"], wanted["judges"]["o3-mini"]
    assert found["n"] == found["calibration"]["n"] == 1200
    assert found["exact_match_accuracy"] == close(figures["exact_match"])
    assert found["mean_jaccard"] == close(figures["jaccard_empty_pair_is_1"])
    assert (found["f1_micro"], found["f1_macro"]) == close((figures["micro_f1"], figures["macro_f1"]))
    assert {label: each["kappa"] for label, each in found["per_label"].items()} == close(
        figures["kappa_per_label"]
    )
    assert report["schemas"]["q"]["iaa"]["jaccard"]["mean_human_human"] == close(
        wanted["second_vs_first"]["jaccard_empty_pair_is_1"]
    )
    assert found["alt_test"]["n_raters"] == 2


def test_spans(replayed, lab):
    def quotes(row, call):
        spans = sorted(row["judges"][call.model][0], key=lambda span: span["start"])
        return [
            [{"text": row["text"][span["start"] : span["end"]], "label": span["label"]} for span in spans]
        ]

    data = [
        row | {"text": f"{row['text']}\n{row['id']}"} for row in rows("error_spans") if row["split"] == "test"
    ]
    scheme = {"annotation_type": "span", "labels": expected()["error_types"]["labels"]}
    report, study = replayed(scheme, data, quotes, ["claude-3-7-sonnet"])
    found = report["schemas"]["q"]["per_model"]["claude-3-7-sonnet"]
    # A quote that occurs twice in its text is placed at the first, which moves a few spans.
    wanted = expected()["error_spans"]["judges"]["claude-3-7-sonnet"]["char_labelled"]
    assert found["n"] == 1200
    assert {name: found[f"character_{name}"] for name in wanted} == pytest.approx(wanted, abs=0.005)
    assert found["f1"] == close(2 * found["tp"] / (2 * found["tp"] + found["fp"] + found["fn"]))
    assert found["calibration"]["n"] == found["tp"] + found["fp"]
    assert 0.5 < found["mean_iou"] < 1
    iaa = report["schemas"]["q"]["iaa"]
    assert 0 < iaa["span_f1"]["mean_human_human"] < 1 and 0 < iaa["gamma"]["mean_human_human"] < 1

    download = lab.manager.api.get(lab.project.url("api-study-file", study, "llm_labels.jsonl"))
    placed = {
        line["instance_id"]: line["modal_label"] for line in map(json.loads, download.getvalue().splitlines())
    }
    for row in data:
        recorded = {row["text"][s["start"] : s["end"]].strip() for s in row["judges"]["claude-3-7-sonnet"][0]}
        assert {row["text"][s["start"] : s["end"]] for s in placed[row["id"]]} == recorded
