import pytest

from judging.workbench.rubrics import run_rubric
from tests.judging.scenes import TRUTH, add_labelled, simulated_judge


@pytest.fixture
def manager(person):
    return person("manager")


@pytest.fixture
def model(configure, connect):
    configure(audit={"share": 0})
    return connect(simulated_judge)


@pytest.fixture
def judged(project, model, manager, drain_jobs):
    """The items of TRUTH, labelled, and judged under a rubric that misses half of the failures."""
    keys = add_labelled(project, TRUTH, note="Look at the refund.")
    run_rubric(manager.access, "outcome", "Be lenient.")
    drain_jobs()
    model.calls.clear()
    return keys
