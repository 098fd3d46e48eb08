"""report.json, arranged for the page."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from calibration.studies.report.measure import Json
from calibration.studies.report.recommendation import Trust, headline_of
from tenancy.models import Project
from ui.charts import Point
from ui.formats import FORMATS, count, percent

_TRUST = {
    Trust.YES: ("Trust", "as-good"),
    Trust.WITH_REVIEW: ("Use with review", "as-accent"),
    Trust.UNKNOWN: ("Not enough evidence", "as-warn"),
    Trust.NO: ("Do not trust", "as-bad"),
}
# Each figure's heading and format, in the order of the columns. A table has those that its rows have.
_COLUMNS = {
    "accuracy": ("Accuracy", "percent"),
    "exact_match_accuracy": ("Exact match", "percent"),
    "mean_jaccard": ("Mean Jaccard", "percent"),
    "jaccard": ("Mean Jaccard", "percent"),
    "precision": ("Precision", "percent"),
    "recall": ("Recall", "percent"),
    "f1": ("F1", "percent"),
    "span_f1": ("Span F1", "percent"),
    "precision_macro": ("Precision, macro", "percent"),
    "recall_macro": ("Recall, macro", "percent"),
    "f1_macro": ("F1, macro", "percent"),
    "f1_micro": ("F1, micro", "percent"),
    "mean_iou": ("Mean IoU", "number"),
    "character_f1": ("Character F1", "percent"),
    "mae": ("MAE", "number"),
    "kappa": ("Kappa", "number"),
    "kappa_quadratic": ("Weighted kappa", "number"),
    "gamma": ("Gamma", "number"),
    "ece": ("ECE", "number"),
    "brier": ("Brier score", "number"),
    "auroc": ("AUROC", "number"),
    "advantage": ("Advantage", "percent"),
}
_PAIRS = {"human_llm": "Person and model", "llm_llm": "Two models", "human_human": "Two people"}
MOST_LABELS_IN_A_MATRIX = 25


def report_context(report: Json, project: Project | None = None, *, adopted: Collection[str] = ()) -> Json:
    """Without a `project` there are no links."""
    recommendation, schemes = report["recommendation"], list(report["schemas"].values())
    ranking = [
        row
        | {
            "trust_text": _TRUST[row["trust"]][0],
            "tone": _TRUST[row["trust"]][1],
            "kappas": [headline_of(scheme, row["model"]) for scheme in schemes],
            "recommended": row["model"] == recommendation["model"],
            "adopted": row["model"] in adopted,
        }
        for row in report["ranking"]
    ]
    return {
        "report": report,
        "built_at": datetime.fromisoformat(report["generated_at"]),
        "tone": _TRUST[recommendation["trust"]][1],
        "ranking": ranking,
        "sample_url": f"{project.url('items')}?study={report['study']}" if project else "",
        "schemes": [_scheme(report, place, scheme, project) for place, scheme in enumerate(schemes)],
    }


def _table(rows: list[tuple[str, Json, Any]], heading: str, last: str) -> Json:
    """From each row's name, its figures, and the value of a last column."""
    keys = [key for key in _COLUMNS if rows and key in rows[0][1]["intervals"]]
    return {
        "heading": heading,
        "columns": [_COLUMNS[key][0] for key in keys],
        "last": last,
        "rows": [
            {
                "name": name,
                "cells": [_cell(found["intervals"][key], _COLUMNS[key][1]) for key in keys],
                "last": value,
            }
            for name, found, value in rows
        ],
    }


def _cell(figure: Json, kind: str) -> Json:
    return {"figure": figure, "kind": kind, "value": FORMATS[kind](figure["value"])}


def _scheme(report: Json, place: int, scheme: Json, project: Project | None) -> Json:
    models = [(row["model"], scheme["per_model"][row["model"]]) for row in report["ranking"]]
    pairs = sorted(scheme["iaa"]["cohen"]["pairs"], key=lambda pair: list(_PAIRS).index(pair["kind"]))
    tested = [(name, each["alt_test"]) for name, each in models if each["alt_test"]["passed"] is not None]
    link = f"{project.url('items')}?study_cell={report['study']}.{place}" if project else ""
    return scheme | {
        "bars": [Point.of(name, headline_of(scheme, name)) for name, _ in models],
        "scores": _table([(name, each, _items(each)) for name, each in models], "Model", "Items"),
        "calibration": _table(
            [(name, each["calibration"], _separation(each["calibration"])) for name, each in models],
            "Model",
            "Separates right from wrong",
        ),
        "pair_means": [(title, scheme["iaa"]["cohen"][f"mean_{kind}"]) for kind, title in _PAIRS.items()],
        "pairs": _table(
            [(_pair_name(pair), pair, count(pair["n_items"])) for pair in pairs], "Pair", "Items"
        ),
        "alt_test": _table([(name, test, _outcome(test)) for name, test in tested], "Model", "Result"),
        "alt_test_reason": models[0][1]["alt_test"]["intervals"]["advantage"]["reason"],
        "models": [
            _model(name, each, link and f"{link}.{report['models'].index(name)}") for name, each in models
        ],
    }


def _items(scores: Json) -> str:
    return count(scores["n"]) + (
        f" ({count(scores['n_abstained'])} abstained)" if scores["n_abstained"] else ""
    )


def _separation(calibration: Json) -> str:
    reason = calibration["intervals"]["auroc"]["reason"]
    return reason or ("Yes" if calibration["separates"] else "Not shown to")


def _pair_name(pair: Json) -> str:
    return " · ".join(pair[side].partition("::")[2] for side in ("annotator_a", "annotator_b"))


def _outcome(test: Json) -> str:
    result = "Passes" if test["passed"] else "Does not pass"
    return f"{result}: matches {round(test['winning_rate'] * test['n_raters'])} of {test['n_raters']} people"


def _model(name: str, scores: Json, link: str) -> Json:
    bins = [
        Point.of(
            f"{percent(each['bin_lo'])} to {percent(each['bin_hi'])}",
            each["intervals"]["accuracy"],
            x=each["mean_confidence"],
            note=f"n = {count(each['count'])}",
        )
        for each in scores["calibration"]["reliability_bins"]
        if each["count"]
    ]
    labels = [(label, each, count(each["support"])) for label, each in scores.get("per_label", {}).items()]
    model: Json = {"name": name, "scores": scores, "bins": bins, "labels": _table(labels, "Label", "In gold")}
    if 0 < len(matrix := scores.get("confusion_matrix", {})) <= MOST_LABELS_IN_A_MATRIX:
        places = range(len(matrix))
        model["counts"] = [list(row.values()) for row in matrix.values()]
        model["links"] = [[f"{link}.{row}.{column}" for column in places] for row in places] if link else None
    return model
