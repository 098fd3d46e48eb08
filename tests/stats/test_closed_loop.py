from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from stats.audit import Members, Periods, closing_times, equal_sample, weighted_sample
from stats.certification import Evidence, Judged, fewest_labels, risk_to_spend, run_trial
from stats.classification import cohen_kappa
from stats.confusion import Confusion
from stats.drift import checks_before_change, drift_evidence, first_alarm
from stats.features import Encoder
from stats.figure import Figure
from stats.jury import ABSTAINED, NOT_ASKED, Jury
from stats.production import corrected_rate, tighter_margin
from stats.ranking import Case, Ranker, lift
from stats.voting import vote_is_decided
from tests.public_data import expected, needs_public_data, rows


def audit(sizes, *members, share=0.2):
    """Members are (period, draw, state), the state being a for answered, w for waiting or s for skipped."""
    period, draw, state = (np.array(column) for column in zip(*members, strict=True))
    periods = Periods(np.array(sizes), np.broadcast_to(share, len(sizes)), np.arange(len(sizes)))
    return periods, Members(period, draw, state == "a", state == "w")


def test_each_window_is_weighted_by_its_size():
    sample = weighted_sample(
        *audit(
            [90, 40],
            *[(0, 0.01, "a"), (0, 0.02, "s"), (0, 0.05, "a"), (0, 0.08, "a"), (0, 0.1, "w"), (0, 0.15, "a")],
            *[(1, 0.01, "a"), (1, 0.03, "w"), (1, 0.04, "a")],
        )
    )
    assert dict(zip(sample.rows, sample.weights, strict=True)) == {0: 30, 2: 30, 3: 30, 6: 40}
    assert list(sample.non_response) == [1]


def test_a_later_day_does_not_run_ahead_on_the_priority_lanes_labels():
    sample = weighted_sample(*audit([50, 5], (0, 0.01, "a"), (0, 0.02, "w"), (1, 0.15, "a")))
    assert (list(sample.rows), list(sample.weights)) == ([0], [55])


def test_a_fully_labelled_import_counts_though_an_earlier_day_waits():
    later = [(1, draw, "a") for draw in np.linspace(0.02, 0.19, 30)]
    sample = weighted_sample(*audit([50, 150], (0, 0.01, "w"), *later))
    assert (len(sample.rows), list(sample.covered)) == (30, [False, True])


def test_traffic_with_no_audit_is_not_spoken_for():
    sample = weighted_sample(*audit([50, 70], (1, 0.1, "a"), share=[0, 0.2]))
    assert (list(sample.covered), list(sample.weights)) == ([False, True], [70])


def test_certifying_takes_one_cut_off_and_waits_out_unreviewed_arrivals():
    early = [(0, draw, "a") for draw in (0.01, 0.02, 0.03, 0.06)] + [(0, 0.1, "w")]
    rows = equal_sample(*audit([50, 50], *early, (1, 0.04, "a"), (1, 0.05, "w")))
    assert list(rows) == [0, 1, 2, 5]
    rows = equal_sample(*audit([50, 50], *early, (1, 0.001, "w")))
    assert list(rows) == [0, 1, 2, 3]


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.floats(0, 0.199), st.sampled_from("aaaws")), min_size=1, max_size=60
    )
)
def test_no_sampled_member_lies_beyond_one_that_waits(members):
    periods, members = audit([100, 60, 80, 70], *members)
    sample = weighted_sample(periods, members)
    for row in sample.rows:
        assert not (
            members.waiting & (members.period == members.period[row]) & (members.draw <= members.draw[row])
        ).any()
    assert sample.whole_weights.sum() == pytest.approx(periods.sizes[sample.covered].sum())


@given(st.lists(st.one_of(st.none(), st.lists(st.floats(0, 0.199), max_size=5)), max_size=40))
def test_no_arrival_takes_a_label_out_of_the_sample(events):
    """An event is a batch of members' draws, or else a label on the lowest that waits."""
    arrived, draw, labelled, sampled = np.zeros(0), np.zeros(0), np.zeros(0), set()
    for time, batch in enumerate(events):
        if batch:
            arrived, draw = np.r_[arrived, [time] * len(batch)], np.r_[draw, batch]
            labelled = np.r_[labelled, [np.inf] * len(batch)]
        elif np.isinf(labelled).any():
            labelled[np.argmin(draw + np.isfinite(labelled))] = time
        waiting = np.isinf(labelled)
        closings = closing_times(arrived=arrived[waiting], draw=draw[waiting], labelled=labelled[~waiting])
        ones = np.ones(len(closings) + 1, dtype=int)
        members = Members(np.searchsorted(closings, arrived), draw, ~waiting, waiting)
        before, sampled = sampled, set(weighted_sample(Periods(100 * ones, 0.2 * ones, ones), members).rows)
        assert before <= sampled


@pytest.fixture
def outcomes():
    data = rows("agent_outcomes")
    passed = np.array([row["human"]["gold"] == "success" for row in data])
    said = np.array([row["judges"]["gemini-3-flash-preview-thinking"] == ["success"] for row in data])
    return passed, said.astype(int), np.arange(len(data))


@needs_public_data
def test_the_corrected_rate_matches_the_reference(outcomes):
    passed, said, line = outcomes
    labelled = line % 7 == 0
    rate = corrected_rate(
        passed[labelled], weights=np.ones(143), strata=said[labelled], traffic=np.bincount(said)
    )
    reference = expected()["estimators"]["pass_rate"]
    assert rate.value == pytest.approx(reference["poststratified"], abs=1e-6)
    assert [rate.low, rate.high] == pytest.approx(reference["ppi_pp"]["wilson_neff95"], abs=0.006)


@needs_public_data
def test_weighted_figures_match_the_reference(outcomes):
    passed, said, line = outcomes
    labelled = line % np.where(said, 9, 3) == 0
    gold, judge, weights = passed[labelled], said[labelled], np.where(said, 9.0, 3.0)[labelled]
    reference = expected()["estimators"]["design_weighted"]
    rate = corrected_rate(gold, weights=weights, strata=judge * 0, traffic=[1000])
    kappa = cohen_kappa(Confusion.from_codes(gold, judge, 2, weights=weights))
    assert rate.value == pytest.approx(reference["pass_rate"], abs=1e-6)
    assert kappa.value == pytest.approx(reference["kappa"], abs=1e-6)
    assert kappa.value == pytest.approx(cohen_kappa_score(gold, judge, sample_weight=weights))


def test_a_verdict_that_the_audit_has_not_met_widens_the_interval():
    rate = corrected_rate(
        [True] * 50, weights=np.ones(50), strata=np.zeros(50, dtype=int), traffic=[600, 400]
    )
    assert rate.value == 1
    assert rate.low < 0.62


def test_halving_an_interval_takes_four_times_the_labels():
    assert tighter_margin(Figure(0.5, 0.4, 0.6, 100)) == (0.05, 300)


def perfect_but(errors, labels):
    return Evidence.gather(traffic=np.ones(9), confidence=np.ones(labels), wrong=np.arange(labels) < errors)


@pytest.mark.parametrize(("error", "needed"), [(0.05, [45, 77, 105, 132]), (0.1, [22, 38, 52, 65])])
def test_the_fewest_labels_that_certify(error, needed):
    assert fewest_labels(error=error, risk=0.1) == needed[0]
    for errors, labels in enumerate(needed):
        assert perfect_but(errors, labels).certify(error=error, risk=0.1) == 0
        assert perfect_but(errors, labels - 1).certify(error=error, risk=0.1) is None


def test_bad_luck_among_the_surest_items_does_not_sink_a_good_judge():
    confidence = np.linspace(1, 0.5, 1000)
    wrong = (np.arange(1000) % 30 == 0) | (np.arange(1000) < 8)
    evidence = Evidence.gather(traffic=confidence, confidence=confidence, wrong=wrong)
    assert evidence.shares[evidence.certify(error=0.1, risk=0.1)] == 1


def test_the_forecast_of_labels_is_none_for_a_judge_that_errs_too_often():
    # At 6%, 128 labels hold the 8 errors that they may.
    assert 128 <= 50 + perfect_but(3, 50).labels_missing(error=0.1, risk=0.1) <= 145
    assert perfect_but(8, 50).labels_missing(error=0.1, risk=0.1) is None


@given(st.lists(st.integers(0, 1500)))
def test_all_looks_together_spend_no_more_than_the_risk(counts):
    spent, last = 0, 0
    for labels in counts:
        if risk := risk_to_spend((100, 250, 500, 1000), labels, last, 0.1):
            spent, last = spent + risk, labels
    assert spent <= 0.1 + 1e-12


def simulated(rng, size, accuracies=(0.9, 0.8, 0.5)):
    gold = rng.integers(2, size=size)
    right = rng.random((size, len(accuracies))) < accuracies
    return Judged(np.where(right, gold[:, None], 1 - gold[:, None]), [{}] * size, gold)


def test_audit_labels_train_only_when_others_are_short_and_then_do_not_test():
    rng = np.random.default_rng(0)
    for others, trained, tested in [(0, 100, 400), (70, 100, 470), (300, 300, 500)]:
        trial = run_trial(
            audit=simulated(rng, 500), others=simulated(rng, others), traffic=simulated(rng, 50), labels=2
        )
        assert (trial.trained_on, trial.evidence.labels) == (trained, tested)


def test_a_judge_just_over_the_tolerated_error_is_seldom_certified():
    rng = np.random.default_rng(0)
    trials = [
        run_trial(**{part: simulated(rng, 200, [0.895]) for part in ("audit", "others", "traffic")}, labels=2)
        for _ in range(80)
    ]
    assert np.mean([trial.evidence.certify(error=0.1, risk=0.1) is not None for trial in trials]) <= 0.1
    assert np.mean([trial.evidence.certify(error=0.2, risk=0.1) is not None for trial in trials]) >= 0.8


def test_passing_everything_earns_nothing_where_failures_are_rare():
    gold = (np.arange(400) % 25 > 0).astype(int)
    for votes, certified in ((gold, True), (np.ones(400, dtype=int), False)):
        items = Judged(votes[:, None], [{}] * 400, gold)
        evidence = run_trial(audit=items, others=items[:0], traffic=items, labels=2).evidence
        assert (evidence.certify(error=0.1, risk=0.1) is not None) == certified


def test_the_jury_learns_whom_to_trust_and_survives_storing():
    items = simulated(np.random.default_rng(0), 600)
    jury = Jury.from_dict(Jury.fit(items.votes, items.fields, items.gold, labels=2).as_dict())
    assert list(np.argsort(jury.judge_weights)) == [2, 1, 0]
    assert jury.predict(np.full((1, 3), ABSTAINED), [{}])[1][0] == 0


@pytest.mark.parametrize("threshold", [0.6, 0.8, 0.9])
def test_an_outcome_is_final_exactly_when_no_further_verdict_changes_it(threshold):
    jury = Jury(Encoder([], []), np.array([2.0, 1.0, 0.2]), np.zeros((1, 2)))
    partial = np.array(list(product([NOT_ASKED, ABSTAINED, 0, 1], repeat=3)))
    final = jury.decide(partial, [{}] * len(partial), threshold)[2]
    for votes, is_final in zip(partial, final, strict=True):
        completed = np.array(list(product(*([ABSTAINED, 0, 1] if v == NOT_ASKED else [v] for v in votes))))
        label, confidence = jury.predict(completed, [{}] * len(completed))
        assert is_final == (len(set(np.where(confidence >= threshold, label, -1))) == 1)
    assert final[(partial == NOT_ASKED).any(1)].any()


def test_drift_evidence_is_a_martingale_at_the_tolerated_error():
    paths = list(product([False, True], repeat=6))
    chances = [0.1 ** sum(path) * 0.9 ** (6 - sum(path)) for path in paths]
    assert np.dot(chances, [drift_evidence(path, error=0.1)[-1] for path in paths]) == pytest.approx(1)


def test_repeated_looks_seldom_raise_a_false_alarm():
    rng = np.random.default_rng(0)
    assert np.mean([first_alarm(rng.random(1000) < 0.1, error=0.1) is not None for _ in range(300)]) <= 0.05


def test_a_long_sound_record_does_not_hide_drift():
    wrong = np.r_[np.arange(5000) % 25 == 0, np.arange(100) % 2 == 0]
    assert 5000 < first_alarm(wrong, error=0.1) < 5040
    assert 4980 < checks_before_change(wrong, error=0.1) <= 5000


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=7))
def test_a_decided_vote_keeps_its_winner(samples):
    def winner(some):
        return max("abc", key=some.count)

    for drawn in range(len(samples) + 1):
        if vote_is_decided(samples[:drawn], len(samples)):
            assert winner(samples[:drawn]) == winner(samples)
    assert vote_is_decided(["a"] * 3, 5)
    assert not vote_is_decided(["a", "a", None], 5)


def test_the_ranker_learns_words_and_says_so():
    cases = [
        Case({"id": f"t{n}"}, "the tool hit a timeout" if n % 3 == 0 else "booking confirmed")
        for n in range(30)
    ]
    ranker = Ranker.from_dict(Ranker.fit(cases, [n % 3 == 0 for n in range(30)]).as_dict())
    (bad, reasons), (good, _) = ranker.explain([Case({}, "Timeout!"), Case({}, "confirmed")])
    assert bad > good
    assert reasons == [("word", "timeout")]
    assert ranker.explain([]) == []


def test_lift_is_one_for_a_ranking_that_says_nothing():
    hits, weights = (np.arange(100) < 10).astype(int), np.ones(100)
    assert lift(np.zeros(100), hits, weights=weights).value == pytest.approx(1)
    assert lift(-np.arange(100.0), hits, weights=weights).value == pytest.approx(5)


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from("ab"), st.one_of(st.floats(), st.integers(), st.text(max_size=2), st.none())
        )
    )
)
def test_any_fields_give_finite_columns(fields):
    assert np.isfinite(Encoder.fit(fields).transform(fields)).all()
