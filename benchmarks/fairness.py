"""How long one tenant's large judge run delays another's small one, on two webs and two workers."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

from benchmarks.harness import answers_at, command, fill, free_port, measure, report, running, wait_until
from jobs.models import Job, Status
from tenancy.scopes import project_scope
from tests.fakes.llm import FakeModel

RUN = "/admin/api/judge-alignment/run"
SMALL = 20
TARGET_SECONDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=12, help="Small runs to time during the large one.")
    parser.add_argument("--slots", default="3", help="Of each worker.")
    options = parser.parse_args()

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

        def small_run() -> None:
            # A new rubric each time, so that nothing comes from the cache.
            number = next(numbers)
            reply = clients[number % 2].post(RUN, {"rubrics": {"outcome": f"Rubric {number}"}})
            assert (reply.status, reply.json()["judged"]) == (200, SMALL), reply.text

        alone = measure(small_run, times=6, warm_up=6)
        report(f"A run of {SMALL}, alone", alone)
        with ThreadPoolExecutor() as thread, project_scope(large):
            started = thread.submit(assay.api(large).post, RUN, {})
            jobs = Job.objects.filter(status=Status.RUNNING, total__gte=options.verdicts)
            wait_until(
                lambda: jobs.exists() or (started.done() and started.result()), "the large run to start"
            )
            beside = measure(small_run, times=options.runs, warm_up=0)
            job = jobs.get()
        report(f"A run of {SMALL}, beside a run of {job.total:,}", beside)
        report("Verdicts of the large run meanwhile", f"{job.done:,}")
        delay = (max(beside.milliseconds) - alone.p50) / 1000
        report(
            "Worst delay", f"{delay:.2f} s", target=f"under {TARGET_SECONDS} s", met=delay < TARGET_SECONDS
        )


if __name__ == "__main__":
    main()
