"""How long one tenant's large judge run delays another's small one, on two webs and two workers.

With --slow it is instead many tenants' slow models that might, on one `up`.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

from annotation import rescoring
from benchmarks.client import Client
from benchmarks.harness import answers_at, command, fill, free_port, measure, report, running, wait_until
from jobs.models import Job, Status
from jobs.progress import await_job
from jobs.runner import start_job
from tenancy.scopes import project_scope
from tests.fakes.llm import FakeModel

RUN = "/admin/api/judge-alignment/run"
SMALL = 20
SLOW_SECONDS = 30
TARGET_SECONDS = 5


def beside_slow_models(tenants: int, runs: int) -> None:
    with running() as assay, FakeModel(latency=SLOW_SECONDS) as slow, FakeModel(latency=0.2) as quick:
        for number in range(tenants):
            with assay.project({"ai_support": slow.ai_support()}, org=f"slow-{number}") as project:
                fill(project, 200, labelled=200, vacuum=False)
                assay.api(project).post("judge/runs/", {})
        wait_until(lambda: slow.in_flight >= 8 * tenants, "every slow model to be called")
        with assay.project({"ai_support": quick.ai_support(concurrency=64)}, org="small") as small:
            fill(small, SMALL, labelled=SMALL)
            client, numbers, memory = assay.api(small), count(), []

            def run_and_rescore() -> None:
                small_run(client, next(numbers))
                assert await_job(start_job(small, rescoring.KIND))

            waits = []
            for _ in range(runs):
                waits += measure(run_and_rescore, times=1, warm_up=0).milliseconds
                memory.append(assay.memory_mb())
                time.sleep(SLOW_SECONDS / runs)  # So that the slow calls end and start again meanwhile.
    worst = max(waits) / 1000
    name = f"A run of {SMALL} and then a re-scoring, beside {tenants} slow models, at worst"
    report(name, f"{worst:.2f} s", target=f"under {TARGET_SECONDS} s", met=worst < TARGET_SECONDS)
    report("Most memory", f"{max(memory):.0f} MB", target="under 600 MB", met=max(memory) < 600)


def small_run(client: Client, number: int) -> None:
    # A new rubric each time, so that nothing comes from the cache.
    reply = client.post(RUN, {"rubrics": {"outcome": f"Rubric {number}"}})
    assert (reply.status, reply.json()["judged"]) == (200, SMALL), reply.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=12, help="Small runs to time during the large one.")
    parser.add_argument("--slots", default="2", help="Of each worker.")
    parser.add_argument("--slow", type=int, default=0, help="Tenants whose model takes 30 s a call.")
    options = parser.parse_args()
    if options.slow:
        beside_slow_models(options.slow, options.runs)
        return

    with running(up=False) as assay, FakeModel(latency=0.2) as model, ExitStack() as processes:
        config = {"ai_support": model.ai_support(concurrency=64)}
        with assay.project(config, org="large") as large:
            fill(large, options.verdicts, labelled=options.verdicts)
        with assay.project(config, org="small") as small:
            fill(small, SMALL, labelled=SMALL)

        ports = [assay.port, free_port()]
        for port in ports:
            processes.enter_context(command("web", "--port", port))
            processes.enter_context(command("worker", ASSAY_WORKER_SLOTS=options.slots))
        processes.enter_context(command("beat"))
        wait_until(lambda: all(map(answers_at, ports)), "the processes to start")
        clients = [assay.api(small).copy(port) for port in ports]
        numbers = count()

        def next_run() -> None:
            number = next(numbers)
            small_run(clients[number % 2], number)

        alone = measure(next_run, times=6, warm_up=6)
        report(f"A run of {SMALL}, alone", alone)
        with ThreadPoolExecutor() as thread, project_scope(large):
            started = thread.submit(assay.api(large).post, RUN, {})
            jobs = Job.objects.filter(status=Status.RUNNING, total__gte=options.verdicts)
            wait_until(
                lambda: jobs.exists() or (started.done() and started.result()), "the large run to start"
            )
            beside = measure(next_run, times=options.runs, warm_up=0)
            job = jobs.get()
        report(f"A run of {SMALL}, beside a run of {job.total:,}", beside)
        report("Verdicts of the large run meanwhile", f"{job.done:,}")
        delay = (max(beside.milliseconds) - alone.p50) / 1000
        report(
            "Worst delay", f"{delay:.2f} s", target=f"under {TARGET_SECONDS} s", met=delay < TARGET_SECONDS
        )


if __name__ == "__main__":
    main()
