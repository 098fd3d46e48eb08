"""The metrics against figures that other libraries computed on public data."""

from collections import Counter

import numpy as np
import pytest

from stats import multiselect
from stats.agreement import fleiss_kappa, krippendorff_alpha, tally
from stats.alternative_annotator import alt_test
from stats.classification import accuracy, average_scores, cohen_kappa, mean_absolute_error
from stats.comparison import mcnemar
from stats.confidence import brier_score, expected_calibration_error
from stats.confusion import Confusion, encode
from stats.proportions import wilson
from stats.span_agreement import character_scores, differing_characters, span_scores
from stats.spans import SpanTable, match_spans
from tests.public_data import expected, needs_public_data, rows
from tests.stats.contests import label_contests

pytestmark = needs_public_data


def close(value):
    return pytest.approx(value, abs=1e-6)


def codes_of(items, side, labels):
    names = sorted({name for item in items for name in item[side]})
    first = (lambda answer: answer[0]) if side == "judges" else (lambda answer: answer)
    return np.array(
        [encode([first(i[side][n]) if n in i[side] else None for i in items], labels) for n in names]
    )


def check_table(table, wanted):
    assert table.counts.tolist() == wanted["confusion"]
    assert accuracy(table).n == wanted["n"]
    assert accuracy(table).value == close(wanted["accuracy"])
    assert cohen_kappa(table).value == close(wanted["kappa"])
    # The reference averages over all declared labels, and we over those in use.
    assert average_scores(table).f1.value * len(table.used) / table.k == close(wanted["macro_f1"])


def check_panel(codes, k, wanted, *, raters):
    counts = tally(codes, k)
    fleiss = fleiss_kappa(counts[counts.sum(1) == raters])
    assert (fleiss.n, fleiss.value) == (wanted["fleiss_n"], close(wanted["fleiss"]))
    for level in ("nominal", "ordinal", "interval"):
        if f"alpha_{level}" in wanted:
            assert krippendorff_alpha(counts, level=level).value == close(wanted[f"alpha_{level}"])


def check_samples(gold, samples, labels, wanted):
    counts = tally(np.array([encode(column, labels) for column in zip(*samples, strict=True)]), len(labels))
    answered = counts.any(1)
    truth, predicted = encode(gold, labels)[answered], counts.argmax(1)[answered]
    check_table(Confusion.from_codes(truth, predicted, len(labels)), wanted)
    top = counts.max(1)[answered]
    shares = {("ece", "brier_top"): top / counts.sum(1)[answered]}
    if "ece_over_k" in wanted:
        shares["ece_over_k", "brier_over_k"] = top / len(samples[0])
    for (ece, brier), confidence in shares.items():
        assert expected_calibration_error(confidence, truth == predicted).value == close(wanted[ece])
        assert brier_score(confidence, truth == predicted).value == close(wanted[brier])


@pytest.mark.parametrize("name", ["agent_search", "agent_outcomes", "error_detection"])
def test_each_judge_against_gold(name):
    wanted, items = expected()[name], rows(name)
    labels = wanted["labels"]
    gold = encode([item["human"]["gold"] for item in items], labels)
    for judge, figures in wanted["judges"].items():
        predicted = encode([item["judges"][judge][0] for item in items], labels)
        check_table(Confusion.from_codes(gold, predicted, len(labels)), figures)
    if "among_all_judges" in wanted:
        check_panel(codes_of(items, "judges", labels), len(labels), wanted["among_all_judges"], raters=20)


def test_repeated_samples():
    wanted = expected()["error_detection"]
    items = [item for item in rows("error_detection") if item["judges_k5"]]
    for judge, figures in wanted["k5"].items():
        samples = [item["judges_k5"][judge] for item in items]
        check_samples([item["human"]["gold"] for item in items], samples, wanted["labels"], figures)
        codes = [encode(column, wanted["labels"]) for column in zip(*samples, strict=True)]
        check_panel(codes, 2, figures["among_samples"], raters=5)


def test_a_panel_of_models_as_samples():
    wanted, items = expected()["agent_outcomes"], rows("agent_outcomes")
    panel = wanted["panel_as_five_samples"]
    samples = [[item["judges"][model][0] for model in panel["models"]] for item in items]
    check_samples([item["human"]["gold"] for item in items], samples, wanted["labels"], panel)


def test_rubrics_orders_and_mcnemar():
    wanted, items = expected()["pairwise_rubrics"], rows("pairwise_rubrics")
    gold = [item["human"]["gold"] for item in items]

    def first_order(rubric, judge):
        return encode([item["judges_by_rubric"][rubric][judge][0] for item in items], "AB")

    for rubric, judges in wanted["first_order"].items():
        for judge, figures in judges.items():
            check_table(Confusion.from_codes(encode(gold, "AB"), first_order(rubric, judge), 2), figures)
    for judge, figures in wanted["both_orders_vanilla"].items():
        check_samples(gold, [item["judges"][judge] for item in items], "AB", figures)
    for figures in wanted["mcnemar_gpt4_first_order"].values():
        assert mcnemar(figures["fixed"], figures["broke"]) == close(figures["p_exact"])


@pytest.mark.parametrize("part", ["real", "synth"])
def test_likert(part):
    wanted, scale = expected()["dialogue_likert"][part], [1, 2, 3, 4]
    items = [item for item in rows("dialogue_likert") if item["part"] == part]
    people = codes_of(items, "human", scale)
    gold = tally(people, 4).argmax(1)
    likeliest = np.array([np.argmax(*item["judge_probs"].values()) for item in items])
    for name, judge in {"recorded_sample": codes_of(items, "judges", scale)[0], "argmax": likeliest}.items():
        table = Confusion.from_codes(gold, judge, 4)
        check_table(table, wanted[name])
        assert cohen_kappa(table, weighting="linear").value == close(wanted[name]["kappa_linear"])
        assert cohen_kappa(table, weighting="quadratic").value == close(wanted[name]["kappa_quadratic"])
        assert mean_absolute_error(table).value == close(wanted[name]["mae"])
    if part == "synth":
        check_panel(people, 4, wanted["among_humans"], raters=3)
        closeness = -(np.subtract.outer(scale, scale) ** 2.0)
        check_alt_test(alt_test(label_contests(people, likeliest, closeness), len(items)), wanted["alt_test"])


def check_alt_test(result, wanted):
    assert (result.raters, result.winning_rate) == (wanted["raters"], wanted["winning_rate"])
    assert result.advantage.value == close(wanted["advantage"])


def comparisons(name):
    """(gold, answers, reference figures) for each judge, and for the second rater."""
    wanted, items = expected()[name], [item for item in rows(name) if item["split"] == "test"]
    for judge, figures in wanted["judges"].items():
        yield (
            [item["human"]["first"] for item in items],
            [item["judges"][judge][0] for item in items],
            figures,
        )
    both = [item["human"] for item in items if "second" in item["human"]]
    yield [pair["first"] for pair in both], [pair["second"] for pair in both], wanted["second_vs_first"]


def test_multiselect():
    labels = expected()["error_types"]["labels"]
    for *answers, wanted in comparisons("error_types"):
        gold, predicted = (multiselect.encode_sets(side, labels) for side in answers)
        assert multiselect.exact_match(gold, predicted).value == close(wanted["exact_match"])
        assert multiselect.mean_jaccard(gold, predicted).value == close(wanted["jaccard_empty_pair_is_1"])
        assert multiselect.micro_scores(gold, predicted).f1.value == close(wanted["micro_f1"])
        assert multiselect.macro_scores(gold, predicted).f1.value == close(wanted["macro_f1"])
        kappas = [cohen_kappa(table).value for table in multiselect.label_tables(gold, predicted)]
        assert dict(zip(labels, kappas, strict=True)) == close(wanted["kappa_per_label"])


def test_many_raters_and_the_alt_test_on_one_error_type():
    wanted = expected()["error_types"]

    def binary(items):
        marked = [{"human": {n: "contradictory" in a for n, a in item["human"].items()}} for item in items]
        return codes_of(marked, "human", [False, True])

    crowd = binary([item for item in rows("error_types") if item["split"] == "iaa"])
    check_panel(crowd, 2, wanted["iaa_split_contradictory"], raters=28)
    items = [item for item in rows("error_types") if "second" in item["human"]]
    for judge in wanted["judges"]:
        judged = np.array(["contradictory" in item["judges"][judge][0] for item in items], dtype=int)
        result = alt_test(label_contests(binary(items), judged, np.eye(2)), len(items))
        check_alt_test(result, wanted["alt_test_contradictory"][judge])


def by_character(*tables):
    return character_scores(*tables, differing_characters(*tables))


def test_spans():
    labels = expected()["error_types"]["labels"]
    for *answers, wanted in comparisons("error_spans"):
        gold, predicted = (SpanTable.of(side, labels) for side in answers)
        unlabelled = [[[{**span, "label": 0} for span in spans] for spans in side] for side in answers]
        found = {
            "char_labelled": by_character(gold, predicted),
            "char_unlabelled": by_character(*(SpanTable.of(side, [0]) for side in unlabelled)),
            "exact": span_scores(gold, predicted, match_spans(gold, predicted, threshold=1)),
        }
        for name, scores in found.items():
            assert {score: getattr(scores, score).value for score in wanted[name]} == close(wanted[name])


def test_design_weights_and_wilson():
    wanted, items = expected()["estimators"], rows("agent_outcomes")
    passed = np.array([item["human"]["gold"] == "success" for item in items])
    judged = np.array([item["judges"]["gemini-3-flash-preview-thinking"][0] == "success" for item in items])
    weight = np.where(judged, 9, 3)
    drawn = np.arange(len(items)) % weight == 0
    table = Confusion.from_codes(passed[drawn], judged[drawn], 2, weights=weight[drawn])
    assert accuracy(table).value == close(wanted["design_weighted"]["accuracy"])
    assert cohen_kappa(table).value == close(wanted["design_weighted"]["kappa"])
    rate = wilson(Counter(passed[::7])[True], len(passed[::7]))
    assert [rate.low, rate.high] == close(wanted["pass_rate"]["wilson95"])


def test_textbook_cases():
    wanted = expected()["textbook"]
    assert fleiss_kappa(wanted["fleiss"]["counts"]).value == close(wanted["fleiss"]["computed"])
    counts = tally([encode(rater, range(1, 6)) for rater in wanted["krippendorff"]["data"]], 5)
    for level, alpha in wanted["krippendorff"]["computed"].items():
        assert krippendorff_alpha(counts, level=level, points=range(1, 6)).value == close(alpha)
    assert cohen_kappa(Confusion.from_counts(wanted["cohen"]["table"])).value == close(0.4)
    for case in wanted["degenerate"]:
        assert cohen_kappa(Confusion.from_counts(case["table"])).value == close(case["kappa"])
