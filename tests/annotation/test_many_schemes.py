import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.labels import NewLabel, import_labels
from annotation.models import Item
from annotation.settings import TaskSettings
from calibration.estimates.figures import MANY_LABELS
from calibration.estimates.shapes import EstimatesQuery
from calibration.estimates.snapshots import estimates_or_job
from jobs.models import Job
from judging.alignment.inline import inline_verdicts
from tests.conftest import OUTCOME
from tests.judging.scenes import F, S, add_labelled, add_verdicts, report_of

NAMES = ["q0", "q1", "q2", "q3"]


@pytest.fixture
def manager(project, configure, person):
    """Two people and a judge agree throughout on q0 and q2, and never on q1 and q3."""
    schemes = [OUTCOME | {"name": name} for name in NAMES]
    configure(annotation_schemes=schemes, judge_alignment={"inline": {"enabled": True}}, audit={"share": 0})
    manager, said = person(), dict(zip(NAMES, [[S, F], [F, S]] * 2, strict=True))
    for name in NAMES:
        items = add_labelled(project, [S, F], scheme=name)
        add_verdicts(project, said[name], scheme=name)
    manager.labels = [
        NewLabel(item, manager.member.pk, {name: said[name][n] for name in NAMES})
        for n, item in enumerate(items)
    ]
    return manager


def test_each_scheme_has_its_running_kappa_from_one_query(project, manager):
    item = Item.objects.first()
    with CaptureQueriesContext(connection) as queries:
        verdicts = inline_verdicts(project, item)
    assert ([verdict["agreement"]["kappa"] for verdict in verdicts], len(queries)) == ([1, -1, 1, -1], 2)
    assert list(report_of(manager, scheme="q1")["per_schema"]) == ["q1"]


def test_agreement_is_shown_a_scheme_at_a_time(project, manager):
    import_labels(project, manager.labels)
    first, second = (
        manager.client.get(project.url("annotators"), query).text for query in ({}, {"scheme": "q1"})
    )
    assert ("on q0 is almost perfect" in first, "on q1 is" in first) == (True, False)
    assert "on q1 is worse than chance" in second


def test_rates_of_many_labels_are_corrected_in_the_background(project, configure, drain_jobs):
    labels = [f"topic-{n}" for n in range(MANY_LABELS + 5)]
    configure(annotation_schemes=[OUTCOME | {"labels": labels}], audit={"share": 1})
    truth = labels[:1] * 25 + labels
    add_labelled(project, truth)
    add_verdicts(project, truth[::-1])
    scheme = TaskSettings.of(project).scheme("outcome")
    assert isinstance(estimates_or_job(project, scheme, EstimatesQuery()), Job)
    drain_jobs()
    rates = estimates_or_job(project, scheme, EstimatesQuery()).rates
    assert [rates[label].value for label in labels] == pytest.approx([0.52] + [0.02] * 24)
