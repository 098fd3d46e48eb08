import json
import subprocess
import sys

import numpy as np
import pytest

from stats.agreement import fleiss_kappa, krippendorff_alpha
from stats.alternative_annotator import alt_test
from stats.classification import accuracy, average_scores, cohen_kappa, landis_koch
from stats.confidence import auroc, brier_score, expected_calibration_error, reliability_bins
from stats.confusion import Confusion
from stats.resampling import mean
from tests.stats.contests import label_contests


def test_kappa_on_a_single_label_is_undefined_and_earns_no_reading():
    table = Confusion.from_cells([("pass", "pass", 8)], ["pass", "fail"])
    kappa = cohen_kappa(table)
    assert (kappa.value, kappa.low, kappa.n) == (None, None, 8)
    assert "same label" in kappa.reason
    assert landis_koch(kappa.value) is None
    assert accuracy(table).value == 1 and accuracy(table).low < 0.7


@pytest.mark.parametrize("counts", [[[9, 0], [1, 0]], [[7, 0, 0], [3, 0, 0], [11, 0, 0]]])
def test_a_constant_judge_has_a_kappa_of_exactly_zero(counts):
    assert cohen_kappa(Confusion.from_counts(counts)).value == 0


def test_no_items_gives_a_reason_everywhere():
    table, none = Confusion.from_cells([], ["a", "b"]), np.zeros((0, 2))
    figures = [accuracy(table), cohen_kappa(table), average_scores(table).f1, fleiss_kappa(none)]
    figures += [
        krippendorff_alpha(none),
        auroc([], []),
        brier_score([], []),
        expected_calibration_error([], []),
    ]
    for figure in figures:
        assert json.loads(json.dumps(figure.as_dict()))["value"] is None and figure.reason


def test_a_flawless_small_sample_is_not_certain():
    flawless = [[3, 0]] * 5 + [[0, 3]] * 5
    figures = [cohen_kappa(Confusion.from_counts([[5, 0], [0, 5]])), fleiss_kappa(flawless)]
    figures += [krippendorff_alpha(flawless), mean([1] * 10), auroc([0.2] * 5 + [1] * 5, [0] * 5 + [1] * 5)]
    for figure in figures:
        assert figure.value == 1 and figure.low < 0.85


def test_an_unused_label_changes_nothing():
    two, three = (
        Confusion.from_counts([[15, 2], [3, 6]]),
        Confusion.from_counts([[15, 0, 2], [0] * 3, [3, 0, 6]]),
    )
    assert cohen_kappa(two).as_dict() == cohen_kappa(three).as_dict()
    assert average_scores(two).f1.as_dict() == average_scores(three).f1.as_dict()


def test_pooling_strata_weights_each_by_its_size():
    strata = [Confusion.from_counts(t) for t in ([[5, 0], [0, 5]], [[0, 5], [5, 0]], [[0, 0], [0, 0]])]
    figure = accuracy(Confusion.pooled(strata, [900, 100, 50]))
    assert (figure.value, figure.n) == (pytest.approx(0.9), 20)


def test_hundreds_of_labels_draw_few_cells():
    table = Confusion.from_counts(np.eye(300, dtype=int) * 2)
    assert table.draws.shares.shape[1] < 500
    assert cohen_kappa(table).low > 0.98


@pytest.mark.parametrize(
    ("kappa", "reading"),
    [
        (-0.01, "Worse than chance"),
        (0, "Slight"),
        (0.21, "Fair"),
        (0.6, "Moderate"),
        (0.81, "Almost perfect"),
    ],
)
def test_landis_koch(kappa, reading):
    assert landis_koch(kappa) == reading


def test_bins_are_closed_on_the_right():
    bins = reliability_bins([0, 0.1, 0.7, 0.1 * 7, 0.71, 1], [0, 0, 1, 0, 1, 1])
    assert [each.count for each in bins] == [2, 0, 0, 0, 0, 0, 2, 1, 0, 1]
    assert bins[6].accuracy.value == 0.5 and bins[1].mean_confidence is None


def test_the_alt_test_needs_two_people_and_handles_a_constant_lead():
    answers = np.arange(40) % 2
    people = np.array([answers, answers])
    assert alt_test(label_contests(people, answers, np.eye(2)), 40).passed
    assert alt_test(label_contests(people, 1 - answers, np.eye(2)), 40).passed is False
    too_few = alt_test(label_contests(people[:, :29], answers[:29], np.eye(2)), 29)
    assert too_few.passed is None and "30 items" in too_few.advantage.reason


def test_input_that_cannot_be_right_is_refused():
    with pytest.raises(ValueError, match="among the labels"):
        Confusion.from_cells([("a", "c", 1)], ["a", "b"])
    with pytest.raises(ValueError, match="between 0 and 1"):
        brier_score([float("nan")], [True])
    with pytest.raises(ValueError, match="positive weight"):
        mean([1, 0], weights=[1, 0])


def test_importing_the_statistics_loads_neither_scipy_nor_scikit_learn():
    program = (
        "import importlib, pkgutil, sys, stats\n"
        "for each in pkgutil.iter_modules(stats.__path__): importlib.import_module(f'stats.{each.name}')\n"
        "print(sorted({'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
