from itertools import product

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from stats.figure import Figure
from stats.multiselect import set_kappa
from stats.non_response import UNKNOWN, Responses, bounded_agreement, bounded_rate, bounded_set_agreement
from stats.production import corrected_rate, tighter_margin
from stats.ranking import bounded_lift


def responses(answered, skipped=True):
    return Responses(answered, ~answered & skipped, answered / answered.mean(), np.ones(len(answered)))


def rate(hits, answered, skipped=True):
    return bounded_rate(hits, responses(answered, skipped), strata=np.zeros(len(hits), int), traffic=[1000])


def test_with_every_answer_in_the_figure_is_the_plain_one():
    hits = np.arange(100) < 40
    plain = corrected_rate(hits, weights=np.ones(100), strata=np.zeros(100, int), traffic=[1000])
    assert rate(hits, np.ones(100, bool)).figure == plain


@pytest.mark.parametrize(
    ("missing", "skipped", "value"), [(10, True, 8 / 19), (80, True, None), (80, False, 2 / 3)]
)
def test_the_value_is_withheld_only_when_skips_outweigh_chance(missing, skipped, value):
    found = rate(np.arange(200) < 80, np.arange(200) < 200 - missing, skipped)
    assert (found.least, found.most, found.figure.value) == pytest.approx((0.4, 0.4 + missing / 200, value))
    assert found.figure.low < found.least < found.most < found.figure.high


@pytest.mark.parametrize(("seed", "k", "judged"), list(product(range(3), (2, 3), (True, False))))
def test_kappas_bounds_are_those_of_every_way_to_fill_the_gaps(seed, k, judged):
    rng = np.random.default_rng(seed)
    gold = rng.choice(k, 30, p=rng.dirichlet([3] * k))
    verdict = np.where(rng.random(30) < 0.6, gold, rng.integers(k, size=30))
    answered = np.arange(30) >= 2
    found = bounded_agreement(gold, np.where(answered | judged, verdict, UNKNOWN), k, responses(answered))[0]
    kappas = [
        cohen_kappa_score(np.r_[people, gold[2:]], np.r_[said, verdict[2:]])
        for people in product(range(k), repeat=2)
        for said in ([verdict[:2]] if judged else product(range(k), repeat=2))
    ]
    assert (found.least, found.most) == pytest.approx((min(kappas), max(kappas)), abs=0.005)


def test_sets_of_labels_are_bounded_too():
    rng = np.random.default_rng(0)
    gold = rng.random((40, 2)) < 0.3
    verdict, answered = gold ^ (rng.random((40, 2)) < 0.1), np.arange(40) >= 2
    kappa, match = bounded_set_agreement(gold, verdict, np.ones(40, bool), responses(answered))
    ways = np.array(list(product([False, True], repeat=4))).reshape(-1, 2, 2)
    kappas = [set_kappa(np.r_[way, gold[2:]], verdict).value for way in ways]
    assert (kappa.least, kappa.most, match.doubt) == pytest.approx((min(kappas), max(kappas), 2 / 40))


def test_more_labels_are_not_promised_to_narrow_what_skips_widened():
    assert tighter_margin(Figure(0.5, 0.4, 0.6, 100), doubt=0.05) == (0.05, pytest.approx(800, abs=10))
    assert tighter_margin(Figure(0.5, 0.4, 0.6, 100), doubt=0.1) is None


def test_skipping_the_failures_that_a_ranking_misses_does_not_flatter_it():
    place = np.arange(500)
    hits = place % 4 == 0
    answered = ~hits | (place < 100) | (place % 20 == 0)
    found = bounded_lift(-place.astype(float), hits.astype(int), responses(answered))
    assert found.low < 1 < found.high
