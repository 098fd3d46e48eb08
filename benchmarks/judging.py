"""How many calls a second one worker sustains, and how long the pages about runs take."""

import argparse
import time
from functools import partial

from benchmarks.client import Client
from benchmarks.harness import Assay, fill, measure, report, running, wait_until
from tests.fakes.llm import FakeModel

LATENCY = 0.2
CONCURRENCY = 64


def seconds_for(api: Client, body: dict[str, object]) -> float:
    """From the request that starts a run to the reply that says it is done."""
    started = time.monotonic()
    url = api.post("judge/runs/", body).json()["progress_url"]
    wait_until(lambda: api.get(url).json()["status"] != "running", "the run")
    run = api.get(url).json()
    assert run["status"] == "done" and run["calls"] == run["total"], run
    return time.monotonic() - started


def cpu_seconds(assay: Assay) -> float:
    """Of web, worker and beat together."""
    assert assay.process is not None
    return sum(sum(process.cpu_times()[:2]) for process in assay.process.children(recursive=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=50_000, help="in the backlog")
    parser.add_argument("--labelled", type=int, default=10_000, help="judged to measure the rate")
    options = parser.parse_args()

    with running() as assay, FakeModel(latency=LATENCY) as model:
        config = {"ai_support": model.ai_support(concurrency=CONCURRENCY), "ai_budget": {"cap_calls": 10**9}}
        with assay.project(config) as project:
            fill(project, options.items + options.labelled, labelled=options.labelled)
            api, page = assay.api(project), assay.browser(project)

        before = cpu_seconds(assay)
        rate = options.labelled / seconds_for(api, {})
        cpu = 1000 * (cpu_seconds(assay) - before) / options.labelled
        result = f"{rate:.0f} calls/s, at most {model.most_in_flight} at once, {cpu:.1f} ms of CPU each"
        report(f"Judging {options.labelled:,} items, start to end", result, target=">= 256", met=rate >= 256)
        report(
            "The same run again, from the cache",
            measure(lambda: api.post("/admin/api/judge-alignment/run"), 5),
        )
        report("Runs page", measure(lambda: page.get("judge/runs/")))
        for over in ("labelled", "backlog"):
            estimate = measure(partial(api.post, "judge/runs/estimate/", {"over": over}), 5)
            report(f"Estimate, {over}", estimate)


if __name__ == "__main__":
    main()
