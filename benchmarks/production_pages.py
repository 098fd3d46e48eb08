"""Production figures, the hand-off and the learned queue in a large project.

python -m benchmarks.production_pages [--items 50000]
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from annotation.labels import NewLabel, import_labels
from annotation.models import Item
from benchmarks.harness import fill, outcome, running, wait_for_jobs
from benchmarks.timing import measure, report
from judging.imports import imported_version
from judging.versions import make_current
from tenancy.members import members_named
from tenancy.models import Project
from tenancy.sql import fetch

PAGES = ("", "estimates/", "estimates/?by=source", "handoff/", "learned-queue/")
BATCH = 2000


# Written directly, since only reading them is measured.
_JUDGE_WELL = """
    INSERT INTO judging_prediction (
        project_id, version_id, item_id, content_id, value, samples, k, reasoning, length, omitted, created_at
    )
    SELECT project_id, %(version)s, id, content_id,
        to_jsonb(CASE WHEN (n %% 4 = 0) = (n %% 23 > 0) THEN 'failure' ELSE 'success' END),
        '[]', 1, '', 0, 0, now()
    FROM annotation_item, LATERAL (SELECT substr(external_id, 7)::int) number (n)
    WHERE project_id = %(project)s
"""


def audit_and_judge(project: Project, *, below: float) -> None:
    """The audit's members up to this draw are labelled, and the current judge is wrong on one trace in 23."""
    member = members_named(project.organisation, ["auditor"])["auditor"]
    waiting = Item.objects.filter(audit_draw__lt=below, has_blind_label=False)
    audited = list(waiting.values_list("pk", "external_id"))
    for start in range(0, len(audited), BATCH):
        batch = audited[start : start + BATCH]
        import_labels(project, [NewLabel(pk, member.pk, outcome(int(name[6:]))) for pk, name in batch])
    version = imported_version(project, "outcome", "good-judge")
    fetch(_JUDGE_WELL, {"project": project.pk, "version": version.pk})
    make_current(version, None)
    fetch("VACUUM ANALYZE")


@contextmanager
def in_the_background(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    wait_for_jobs()
    report(name, f"{time.perf_counter() - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=50_000)
    items = parser.parse_args().items
    with running() as assay, assay.project({"triage": {}}) as project:
        fill(project, items, labelled=items // 10)
        audit_and_judge(project, below=0.1)
        api, browser = assay.api(project, "manager"), assay.browser(project, "manager")
        report("Threshold check", measure(lambda: api.get("estimates/check/?label=success&at_least=0.5"), 3))
        with in_the_background("Certifying"):
            api.request("PUT", "handoff/", json={})
        with in_the_background("Settling the backlog"):
            api.post("handoff/start/")
        report("Settled", f"{api.get('handoff/').json()['settled']:,} items")
        with in_the_background("Returning them"):
            api.post("handoff/stop/")
        with in_the_background("Fitting the learned queue and scoring the backlog"):
            api.request("PUT", "learned-queue/", json={})
        for page in PAGES:
            browser.get(page)
            wait_for_jobs()
            timings = measure(partial(browser.get, page), 20)
            report(f"Page /{page}", timings, target="p95 < 300 ms", met=timings.p95 < 300)


if __name__ == "__main__":
    main()
