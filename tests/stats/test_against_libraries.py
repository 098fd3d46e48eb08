"""On arbitrary input, the metrics equal those of scikit-learn, statsmodels, SciPy and krippendorff."""

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics
from statsmodels.stats import contingency_tables, inter_rater, multitest, proportion

from stats import multiselect
from stats.agreement import fleiss_kappa, krippendorff_alpha, tally
from stats.classification import accuracy, average_scores, cohen_kappa, label_scores, mean_absolute_error
from stats.comparison import benjamini_yekutieli, mcnemar
from stats.confidence import auroc, brier_score
from stats.confusion import Confusion
from stats.proportions import wilson

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:(sklearn|statsmodels)")
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)

K = 4
label = st.integers(0, K - 1)
weight = st.floats(0.1, 20)


def columns(*elements):
    return st.lists(st.tuples(*elements), min_size=1, max_size=40).map(
        lambda rows: [np.array(column) for column in zip(*rows, strict=True)]
    )


def check(figure, reference):
    if np.isnan(reference):
        assert figure.value is None and figure.reason
    else:
        assert figure.value == pytest.approx(reference, abs=1e-9)
        assert figure.low <= figure.value <= figure.high


@quick
@given(columns(label, label, weight))
def test_weighted_tables(data):
    gold, predicted, weights = data
    table = Confusion.from_codes(gold, predicted, K, weights=weights)
    given = {"y_true": gold, "y_pred": predicted, "sample_weight": weights}
    check(accuracy(table), metrics.accuracy_score(**given))
    check(mean_absolute_error(table), metrics.mean_absolute_error(**given))
    for weighting in (None, "linear", "quadratic"):
        kappa = metrics.cohen_kappa_score(
            gold, predicted, labels=range(K), weights=weighting, sample_weight=weights
        )
        check(cohen_kappa(table, weighting=weighting), kappa)
    each = metrics.precision_recall_fscore_support(**given, labels=range(K), zero_division=np.nan)
    for scores, *reference in zip(
        (label_scores(table, label) for label in range(table.k)), *each[:3], strict=True
    ):
        check_scores(scores, reference)
    for average in ("macro", "weighted"):
        reference = metrics.precision_recall_fscore_support(**given, average=average, zero_division=0)
        check_scores(average_scores(table, average=average), reference[:3])


def check_scores(scores, reference):
    for figure, value in zip((scores.precision, scores.recall, scores.f1), reference, strict=True):
        check(figure, value)


@quick
@given(columns(label, label, label))
def test_fleiss(raters):
    counts = tally(raters, K)
    check(fleiss_kappa(counts), inter_rater.fleiss_kappa(counts))


@quick
@given(columns(*[st.integers(-1, K - 1)] * 4), st.sampled_from(["nominal", "ordinal", "interval", "ratio"]))
def test_alpha_with_missing_answers(raters, level):
    counts = tally(raters, K)
    assume(counts[counts.sum(1) > 1].any(0).sum() > 1)
    points = [1, 2, 4, 9]
    reference = krippendorff.alpha(
        value_counts=counts.astype(int), value_domain=points, level_of_measurement=level
    )
    check(krippendorff_alpha(counts, level=level, points=points), reference)


@quick
@given(columns(st.integers(0, 5), st.booleans(), weight))
def test_confidence(data):
    votes, correct, weights = data
    assume(len(set(correct)) > 1 and len(set(votes)) > 1)
    for ours, theirs in ((auroc, metrics.roc_auc_score), (brier_score, metrics.brier_score_loss)):
        check(ours(votes / 5, correct, weights=weights), theirs(correct, votes / 5, sample_weight=weights))


@quick
@given(columns(*[st.tuples(*[st.booleans()] * 3)] * 2, weight))
def test_multiselect(data):
    gold, predicted, weights = data
    assume((gold | predicted).any(0).all())
    given = {"y_true": gold, "y_pred": predicted, "sample_weight": weights}
    check(multiselect.exact_match(gold, predicted, weights=weights), metrics.accuracy_score(**given))
    jaccard = metrics.jaccard_score(**given, average="samples", zero_division=1)
    check(multiselect.mean_jaccard(gold, predicted, weights=weights), jaccard)
    micro = metrics.precision_recall_fscore_support(**given, average="micro", zero_division=np.nan)
    check_scores(multiselect.micro_scores(gold, predicted, weights=weights), micro[:3])
    macro = metrics.precision_recall_fscore_support(**given, average="macro", zero_division=0)
    check_scores(multiselect.macro_scores(gold, predicted, weights=weights), macro[:3])


@quick
@given(columns(*[st.integers(-1, 1)] * 3))
def test_pooled_agreement_on_one_label_is_the_ordinary_kind(raters):
    counts = tally(raters, 2)
    assume(counts[counts.sum(1) > 1].any(0).all())
    fleiss, alpha = multiselect.set_agreement(counts[:, 1:], counts.sum(1))
    check(fleiss, fleiss_kappa(counts).value)
    check(alpha, krippendorff.alpha(value_counts=counts.astype(int), level_of_measurement="nominal"))
    first, second = (rater[:, None] > 0 for rater in raters[:2])
    check(
        multiselect.set_kappa(first, second), metrics.cohen_kappa_score(first, second, labels=[False, True])
    )


@quick
@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mcnemar_and_wilson(first, second):
    reference = contingency_tables.mcnemar([[0, first], [second, 0]], exact=True).pvalue
    assert mcnemar(first, second) == pytest.approx(reference, rel=1e-8, abs=1e-300)
    assume(first + second)
    share = wilson(first, first + second)
    assert (share.low, share.high) == pytest.approx(
        proportion.proportion_confint(first, first + second, method="wilson")
    )


@settings(quick, max_examples=6)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_corrections(p_values):
    assert benjamini_yekutieli(p_values) == pytest.approx(
        multitest.fdrcorrection(p_values, method="negcorr")[1]
    )
