"""How many calls a second one worker sustains, and how far one tenant's big run delays another's."""

import argparse
import time
from functools import partial

from benchmarks.client import Client
from benchmarks.harness import command, fill, measure, report, running, wait_until
from tests.fakes.llm import FakeModel

LATENCY = 0.2
CONCURRENCY = 64
SMALL_RUN = 20


def seconds_for(api: Client, body: dict[str, object]) -> float:
    """From the request that starts a run to the reply that says it is done."""
    started = time.monotonic()
    url = api.post("judge/runs/", body).json()["progress_url"]
    wait_until(lambda: api.get(url).json()["status"] != "running", "the run")
    run = api.get(url).json()
    assert run["status"] == "done" and run["calls"] == run["total"], run
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, help="of the big tenant")
    parser.add_argument("--labelled", type=int, default=6000, help="judged to measure the rate")
    options = parser.parse_args()

    with running() as assay, FakeModel(latency=LATENCY) as model:
        config = {"ai_support": model.ai_support(concurrency=CONCURRENCY), "ai_budget": {"cap_calls": 10**9}}
        with assay.project(config, org="small") as project:
            fill(project, SMALL_RUN, labelled=SMALL_RUN)
            small = assay.api(project)
        with assay.project(config, org="big") as project:
            fill(project, options.items + options.labelled, labelled=options.labelled)
            big, page = assay.api(project), assay.browser(project)

        rate = options.labelled / seconds_for(big, {})
        result = f"{rate:.0f} calls/s, at most {model.most_in_flight} at once"
        report(f"Judging {options.labelled:,} items, start to end", result, target=">= 256", met=rate >= 256)
        report(
            "The same run again, from the cache",
            measure(lambda: big.post("/admin/api/judge-alignment/run"), 5),
        )
        report("Runs page", measure(lambda: page.get("judge/runs/")))
        for over in ("labelled", "backlog"):
            estimate = measure(partial(big.post, "judge/runs/estimate/", {"over": over}), 5)
            report(f"Estimate, {over}", estimate)

        def small_runs(name: str) -> list[float]:
            return [seconds_for(small, {"rubrics": {"outcome": f"{name} {n}"}}) for n in range(5)]

        with command("worker"):
            alone = min(small_runs("alone"))
            url = big.post("judge/runs/", {"over": "backlog"}).json()["progress_url"]
            wait_until(lambda: big.get(url).json()["calls"] > 1000, "the big run to get going")
            delay = max(small_runs("beside")) - alone
            assert big.get(url).json()["status"] == "running"
        name = f"Delay to a run of {SMALL_RUN} beside one of {options.items:,}"
        report(name, f"{delay:.2f} s at worst; {alone:.2f} s alone", target="< 5 s", met=delay < 5)


if __name__ == "__main__":
    main()
