import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stats.gaps import length_bias, share_gap
from stats.proportions import wilson


def moments(gold, predicted, lengths):
    return [np.bincount(2 * ~gold + ~predicted, lengths**power, 4).reshape(2, 2) for power in (0, 1, 2)]


def test_share_gap_gives_the_interval_in_newcombes_example():
    gap = share_gap(wilson(48, 80), wilson(56, 70))
    assert (gap.value, gap.low, gap.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@given(st.integers(0, 50), st.integers(0, 50), st.integers(0, 50), st.integers(0, 50))
def test_share_gap_changes_sign_with_the_order(a, b, c, d):
    first, second = wilson(a, a + b), wilson(c, c + d)
    forward, backward = share_gap(first, second), share_gap(second, first)
    if not (a + b and c + d):
        assert forward.value is None and forward.reason
    else:
        assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))
        assert -1 - 1e-9 <= forward.low <= forward.value <= forward.high <= 1 + 1e-9


def test_a_judge_without_length_bias_is_accused_one_time_in_twenty():
    rng, accused = np.random.default_rng(1), 0
    for _ in range(1000):
        gold = rng.random(200) < 0.6
        predicted = gold ^ (rng.random(200) < 0.2)
        excess = length_bias(*moments(gold, predicted, rng.lognormal(7, 0.6, 200))).excess
        accused += not excess.low <= 0 <= excess.high
    assert 25 <= accused <= 75


def test_length_gaps_are_differences_of_means():
    rng = np.random.default_rng(2)
    lengths, gold = rng.uniform(10, 999, 50), rng.random(50) < 0.5
    predicted = lengths > 400
    bias = length_bias(*moments(gold, predicted, lengths))
    assert bias.gold_gap == pytest.approx(lengths[gold].mean() - lengths[~gold].mean())
    assert bias.predicted_gap == pytest.approx(lengths[predicted].mean() - lengths[~predicted].mean())
    assert bias.excess.low > 0
    assert length_bias(*moments(gold, lengths > 0, lengths)).excess.value is None
