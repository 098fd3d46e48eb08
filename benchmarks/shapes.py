"""Reviewing and its reports in projects of unusual shape, by CPU time and queries.

Requests run in this process and are never answered from memory, so the figures hold on a busy machine.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import psutil
from django.core.cache import cache
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation.labels import NewLabel, import_labels
from annotation.manage.adjudication import awaiting_decision
from annotation.models import Assignment, Item
from annotation.settings import TaskSettings
from benchmarks.harness import Assay, fill, report, running
from calibration.estimates.figures import MANY_LABELS
from calibration.estimates.shapes import EstimatesQuery
from calibration.estimates.snapshots import recent_estimates
from judging.imports import imported_version
from judging.models import CurrentVersion
from judging.predictions import write_predictions
from tenancy.members import members_named
from tenancy.models import Project
from tenancy.sections import update_config
from tenancy.sql import fetch

TARGET_MS = 300
TIMES = 5
BATCH = 500
UNLABELLED = 100


@dataclass(frozen=True)
class Shape:
    schemes: int = 1
    labels: int = 3
    people: int = 5
    per_item: int = 2


SHAPES = {
    "usual": Shape(),
    "50-schemes": Shape(schemes=50),
    "200-annotators": Shape(people=200),
    "5-an-item": Shape(people=20, per_item=5),
    "300-labels": Shape(labels=300),
}


def settings_of(shape: Shape) -> dict[str, Any]:
    labels = [f"label-{n}" for n in range(shape.labels)]
    schemes = [{"annotation_type": "radio", "name": f"q{n}", "labels": labels} for n in range(shape.schemes)]
    return {
        "annotation_schemes": schemes,
        "num_annotators_per_item": shape.per_item,
        "judge_alignment": {"inline": {"enabled": True}},
    }


def simulate(project: Project, shape: Shape, labelled: int) -> None:
    """People and one judge, who each give an item's true label four times in five."""
    draw, items = Random(0), fill(project, labelled)
    # Audit items would be served without a verdict, which is less work.
    update_config(project, {"audit": {"share": 0}}, actor=None)
    items += fill(project, UNLABELLED, start=labelled)
    names = [f"simulated-reviewer-{n}" for n in range(shape.people)]
    people = list(members_named(project.organisation, names).values())
    schemes = [f"q{n}" for n in range(shape.schemes)]

    def answer(item: int) -> str:
        return f"label-{(item if draw.random() < 0.8 else draw.randrange(shape.labels)) % shape.labels}"

    for start in range(0, labelled, BATCH):
        labels = [
            NewLabel(item, person.pk, {scheme: answer(item) for scheme in schemes})
            for item in items[start : min(start + BATCH, labelled)]
            for person in draw.sample(people, shape.per_item)
        ]
        import_labels(project, labels)
    contents = dict(Item.objects.values_list("pk", "content_id"))
    same = {"confidence": 0.8, "samples": [], "k": 1, "reasoning": "A reason.", "length": 2000, "omitted": 0}
    for scheme in schemes:
        rows = [same | {"item": item, "content": contents[item], "value": answer(item)} for item in items]
        version = imported_version(project, scheme, "simulated-judge")
        # Without a current version no signals are written, and only reading is measured.
        version.currency.all().delete()
        with transaction.atomic():
            write_predictions(version, rows)
        CurrentVersion.objects.create(project=project, scheme=scheme, version=version)
    fetch("VACUUM ANALYZE")


def requests(assay: Assay, project: Project) -> Iterator[tuple[str, Callable[[], Any]]]:
    manager, reviewer = (
        Client(headers=assay.browser(project, role).headers | {"Host": "localhost"})
        for role in ("manager", "annotator")
    )
    form = {scheme.input_name: "label-0" for scheme in TaskSettings.of(project).annotation_schemes}

    def submit() -> Any:
        held = Assignment.objects.get(state=Assignment.State.HELD)
        posted = form | {"item": held.item_id, "assignment": held.pk}
        return reviewer.post(project.url("annotate"), posted, headers={"X-Sheet": "1"})

    yield "Review page", partial(reviewer.get, project.url("annotate"))
    yield "Submit, and the next item", submit
    yield "Agreement", partial(manager.get, project.url("annotators"))
    yield "Adjudication list", partial(manager.get, project.url("adjudication"))
    yield "Adjudicating one", partial(manager.get, project.url("decide", awaiting_decision(project)[0].pk))
    yield "Alignment report", partial(manager.get, project.url("alignment"))
    yield "Alignment JSON", partial(manager.get, project.url("alignment"), {"format": "json"})
    yield (
        "Alignment JSON, one scheme",
        partial(manager.get, project.url("alignment"), {"format": "json", "scheme": "q0"}),
    )
    yield "Overview", partial(manager.get, project.url("overview"))


def measure_cpu(name: str, request: Callable[[], Any]) -> None:
    backend = psutil.Process(fetch("SELECT pg_backend_pid()")[0][0])
    with CaptureQueriesContext(connection) as queries:
        reply = request()
    asked = len(queries)
    assert reply.status_code == 200, reply.content[:2000]
    own, database = time.process_time(), sum(backend.cpu_times()[:2])
    for _ in range(TIMES):
        cache.clear()
        request()
    own = (time.process_time() - own) * 1000 / TIMES
    database = (sum(backend.cpu_times()[:2]) - database) * 1000 / TIMES
    size = len(reply.content) // 1000
    result = f"{own:,.0f} ms + {database:,.0f} ms in PostgreSQL, {asked} queries, {size:,} kB"
    report(name, result, target=f"< {TARGET_MS} ms", met=own + database < TARGET_MS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, default=2000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    options = parser.parse_args()
    with running(up=False) as assay:
        fetch("SET max_parallel_workers_per_gather = 0")  # Their time would not be counted.
        for name in options.shapes:
            with assay.project(settings_of(SHAPES[name]), org=name) as project:
                simulate(project, SHAPES[name], options.labelled)
                if SHAPES[name].labels > MANY_LABELS:  # as a worker would
                    started = time.process_time()
                    recent_estimates(project, TaskSettings.of(project).scheme("q0"), EstimatesQuery())
                    report(f"{name}: Production figures, a job", f"{time.process_time() - started:.1f} s")
                for page, request in requests(assay, project):
                    measure_cpu(f"{name}: {page}", request)


if __name__ == "__main__":
    main()
