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
from judging.imports import import_verdicts
from tenancy.members import members_named
from tenancy.models import Project
from tenancy.sql import fetch

PAGES = ("", "estimates/", "estimates/?by=source", "handoff/", "learned-queue/")
BATCH = 2000


def audit_and_judge(project: Project, items: int) -> None:
    """Half of the audit is labelled, and the judge is wrong on one trace in 23."""
    member = members_named(project.organisation, ["auditor"])["auditor"]
    audited = list(Item.objects.filter(audit_draw__lt=0.1).values_list("pk", "external_id"))
    for start in range(0, len(audited), BATCH):
        batch = audited[start : start + BATCH]
        import_labels(project, [NewLabel(pk, member.pk, outcome(int(name[6:]))) for pk, name in batch])
    said = (outcome(n if n % 23 else 0 if n % 4 else 1)["outcome"] for n in range(items))
    rows = (
        {"item": f"trace-{n}", "judge": "j", "scheme": "outcome", "samples": [s]} for n, s in enumerate(said)
    )
    import_verdicts(project, rows)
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
        audit_and_judge(project, items)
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
