"""Every page and list, labelling, re-scoring and memory, in one large project among many organisations."""

import argparse
import threading
import time
from collections.abc import Iterator
from functools import partial

from django.urls import URLPattern
from django_scopes import scopes_disabled

from annotation.digests import digest_large_projects
from annotation.labels import NewLabel, import_labels
from benchmarks.alignment import judge_all
from benchmarks.compare import in_turns
from benchmarks.harness import (
    BATCH,
    Assay,
    Client,
    Timings,
    fill,
    outcome,
    report,
    running,
    wait_for_jobs,
)
from benchmarks.peers.ours import annotator
from benchmarks.scale_in_use import time_features_in_use, time_loads
from config.urls import routes
from judging.imports import imported_version
from judging.versions import make_current
from tenancy.members import members_named
from tenancy.models import Project
from tenancy.sections import update_config
from tenancy.sql import fetch

# It streams the whole project; benchmarks/big_file.py times it.
NOT_LISTS = ("export/",)
FILTERS = (
    "q=trace-123456",
    "q=refund+parcel",
    "q=nothing+has+these+words",
    "state=tied",
    "state=skipped",
    "state=next",
    "state=several",
    "label=outcome:failure",
    "annotator=second-annotator",
    "rule=Agent+errored",
    "signal=score<0.45",
    "signal=source=service-3",
    "signal=source=none",
    "text=refund+parcel",
    "text=(123456)",
    "text=done.+refund",
    "text=nothing+has+these+words",
    "until=2020-01-01",
    "since=2999-01-01",
)
NEW_RULES = {
    "rules": [{"name": "Third service", "priority": 70, "when": {"field": "source", "equals": "service-3"}}],
    "signal_field": "score",
    "invert_signal": True,
}


def populate(assay: Assay, project: Project, items: int, organisations: int) -> None:
    """A fifth is labelled, a tenth of those twice, and a judge has seen all that is labelled."""
    for number in range(organisations - 1):
        with assay.project(org=f"other-{number}") as other:
            fill(other, 100, vacuum=False)
    started = time.monotonic()
    keys = fill(project, items, labelled=items // 5)
    report(f"Stored {items:,} items and labelled a fifth", f"{time.monotonic() - started:.0f} s")
    second = members_named(project.organisation, ["second-annotator"])["second-annotator"].pk
    labels = [NewLabel(keys[n], second, outcome(n + (n % 1000 == 0))) for n in range(0, items, 50)]
    for start in range(0, len(labels), BATCH):
        import_labels(project, labels[start : start + BATCH])
    version = imported_version(project, "outcome", "recorded-judge")
    judge_all(version, backlog=False)
    make_current(version, None)
    started = time.monotonic()
    with scopes_disabled():
        digest_large_projects()
    wait_for_jobs()
    report("Finished indexing for search in a further", f"{time.monotonic() - started:.0f} s")
    fetch("VACUUM ANALYZE")


def plain_routes(kind: str) -> Iterator[str]:
    for route in routes(kind):
        if isinstance(route, URLPattern) and not route.pattern.converters:
            yield str(route.pattern)


def time_pages(assay: Assay, project: Project, times: int) -> None:
    browser, api = assay.browser(project, "owner"), assay.api(project)
    first_item = api.get("queue/?limit=1").json()["items"][0]["url"]
    lists = [
        "/",
        "/annotate",
        "/admin/triage-queue",
        "/admin/tenancy/activity/",
        first_item,
        "items/?page=1000",
    ]
    calls: list[tuple[str, Client, str]] = [
        *(("Page", browser, path) for path in (*plain_routes("pages"), *lists)),
        *(("Page", browser, f"items/?{query}") for query in FILTERS),
        *(("Page", browser, f"triage/?{query}") for query in FILTERS if query.startswith(("q", "rule"))),
        *(("API", api, path) for path in plain_routes("api") if path not in NOT_LISTS),
    ]
    for kind, client, path in calls:
        time_loads(f"{kind} {path or 'overview'}", partial(client.get, path, check=False), times)


def time_labelling(assay: Assay, large: Project, cap: int) -> None:
    """In turns with a project of 1,000 items."""
    with assay.project({"triage": {}, "num_annotators_per_item": cap}, slug=f"small-{cap}") as small:
        fill(small, 1000, labelled=200)
    projects = {"1,000 items": small, "the large project": large}
    results = in_turns({name: [annotator(assay, each, f"cap-{cap}")] for name, each in projects.items()}, 50)
    for name, timings in results.items():
        report(f"Label and next, cap {cap}, {name}", timings)
    ratio = results["the large project"].p50 / results["1,000 items"].p50
    report(f"Large against small, cap {cap}", f"{ratio:.2f}x", target="1.5x", met=ratio <= 1.5)


def time_rescoring(assay: Assay, project: Project) -> None:
    """New rules and a cap of 3 change every item, while someone labels without a pause."""
    client, done, waits = assay.api(project, "annotator", name="meanwhile"), threading.Event(), []

    def label() -> None:
        served = client.post("queue/next/").json()
        while not done.wait(0.2):
            asked = time.perf_counter()
            served = client.post(
                f"assignments/{served['assignment']}/submit/", {"answers": outcome(1)}
            ).json()["next"]
            waits.append(1000 * (time.perf_counter() - asked))

    labelling = threading.Thread(target=label)
    labelling.start()
    started = time.monotonic()
    update_config(project, {"triage": NEW_RULES, "num_annotators_per_item": 3}, actor=None)
    wait_for_jobs()
    seconds = time.monotonic() - started
    done.set()
    labelling.join()
    report("Re-scoring every item", f"{seconds:.0f} s", target="120 s", met=seconds < 120)
    report("Labelling meanwhile", f"{Timings(waits, seconds)}, slowest {max(waits):,.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--organisations", type=int, default=100)
    parser.add_argument("--times", type=int, default=10)
    sizes = parser.parse_args()
    with running() as assay, assay.project({"triage": {}}) as project:
        populate(assay, project, sizes.items, sizes.organisations)
        time_pages(assay, project, sizes.times)
        time_labelling(assay, project, 1)
        time_rescoring(assay, project)
        time_labelling(assay, project, 3)
        time_features_in_use(assay, project, sizes.times)
        report("Its processes, MB", assay.memory_by_process())
        memory = assay.memory_mb()
        report("Memory of web, worker and beat", f"{memory:.0f} MB", target="600 MB", met=memory < 600)


if __name__ == "__main__":
    main()
