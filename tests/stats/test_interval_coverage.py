import pytest

from benchmarks.interval_coverage import coverage


@pytest.mark.parametrize(("population", "stratified"), [("3 labels, one unused", False), ("5 labels", True)])
def test_intervals_hold_the_true_value(population, stratified):
    found = coverage(population, n=100, stratified=stratified, runs=120)
    # Three standard errors below 95% at this number of runs.
    assert {metric: share for metric, share in found.items() if share < 0.89} == {}
