"""The report's figures and recommendation, from answers given directly."""

import numpy as np
import pytest

from annotation.schemes import Radio
from calibration.studies.report.measure import Ratings
from calibration.studies.report.recommendation import rank, recommend
from calibration.studies.report.scheme import scheme_report
from stats.agreement import krippendorff_alpha, tally
from stats.confusion import encode

SCHEME = Radio(name="q", labels=["a", "b"])


def answers(n, wrong_every=0, skip=lambda item: False):
    flipped = lambda item: bool(wrong_every) and item // 2 % wrong_every == 0  # noqa: E731
    return {item: "ab"[(item + flipped(item)) % 2] for item in range(n) if not skip(item)}


def recommendation(n, **judges):
    gold = answers(n)
    ratings = Ratings(SCHEME, np.ones(n), gold, {"p": gold}, judges, dict.fromkeys(judges, np.ones(n)))
    schemes = {"q": scheme_report(ratings, n_bins=10)}
    return recommend(schemes, rank(schemes, {name: {"cost_usd": None} for name in judges}))


@pytest.mark.parametrize(
    ("n", "wrong_every", "trust"),
    [
        (200, 20, "trust"),
        (200, 4, "with_review"),
        (200, 2, "do_not_trust"),
        (10, 0, "unknown"),
        (30, 3, "unknown"),
    ],
)
def test_trust_follows_the_interval(n, wrong_every, trust):
    assert recommendation(n, judge=answers(n, wrong_every))["trust"] == trust


def test_abstaining_on_hard_items_does_not_win():
    found = recommendation(200, shy=answers(200, skip=lambda item: item < 80), steady=answers(200, 20))
    assert found["model"] == "steady"


def test_a_lead_is_claimed_only_beyond_chance():
    close, clear = (recommendation(200, best=answers(200, 20), other=answers(200, n)) for n in (17, 4))
    assert "no evidence yet that it beats other" in close["reasons"][1]
    assert "closer to people than other" in clear["reasons"][1]


def test_many_sparse_raters_give_the_same_alpha_as_a_column_each():
    rng = np.random.default_rng(0)
    people = {
        f"p{n}": {int(item): str(rng.choice(["a", "b"])) for item in rng.choice(60, 5)} for n in range(45)
    }
    ratings = Ratings(SCHEME, np.ones(60), answers(60), people, {"j": answers(60)}, {"j": np.ones(60)})
    codes = [encode(map(person.get, range(60)), "ab") for person in people.values()]
    found = scheme_report(ratings, n_bins=10)["iaa"]["people"]["krippendorff"]["alpha"]
    assert found == pytest.approx(krippendorff_alpha(tally(codes, 2)).value, abs=1e-6)
