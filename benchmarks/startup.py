"""How soon `up` is ready, how much memory it takes, and whether waiting requests hold up the others."""

import time
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.core.management import call_command

from benchmarks.harness import (
    Assay,
    answers_at,
    command,
    fill,
    free_port,
    measure,
    report,
    running,
    wait_for_jobs,
    wait_until,
)
from tenancy.scopes import unsafe_open_project
from tests.fakes.llm import FakeModel

READY_SECONDS = 8
MEMORY_MB = 600
WAITING = 12
PAGES = ["overview", "items", "triage-queue", "annotators", "alignment", "workbench", "estimates", "handoff"]


def seconds_to_start() -> float:
    port, started = free_port(), time.perf_counter()
    with command("up", "--port", port):
        wait_until(lambda: answers_at(port), "Assay to start")
        return time.perf_counter() - started


def use_the_demo(assay: Assay) -> None:
    """Its jobs and reports load the numerical libraries into workers and web processes."""
    with unsafe_open_project(slug="support-agent") as project:
        wait_for_jobs()
        manager = assay.browser(project)
        for page in PAGES * 2 * settings.WEB_PROCESSES:
            manager.copy().get(project.url(page))


def beside_waiting_requests(assay: Assay) -> None:
    with FakeModel(latency=8) as model, assay.project({"ai_support": model.ai_support()}) as project:
        fill(project, 10, labelled=1)
        manager, annotator = assay.api(project), assay.browser(project, "annotator")
        report("The review page", measure(lambda: annotator.get("/annotate")))
        with ThreadPoolExecutor(WAITING) as threads:
            runs = [
                threads.submit(manager.copy().post, "/admin/api/judge-alignment/run", {})
                for _ in range(WAITING)
            ]
            wait_until(lambda: model.calls, "the run to start")
            timings = measure(lambda: annotator.get("/annotate"))
            report(f"The same while {sum(not run.done() for run in runs)} requests wait for a run", timings)


def main() -> None:
    with running(up=False):
        call_command("load_demo", verbosity=0)
    seconds = sorted(seconds_to_start() for _ in range(3))[1]
    report(
        "`up` is ready, servers included",
        f"{seconds:.1f} s",
        target=f"{READY_SECONDS} s",
        met=seconds <= READY_SECONDS,
    )
    with running() as assay, ThreadPoolExecutor() as thread:
        use = thread.submit(use_the_demo, assay)
        samples = []
        while not use.done():
            samples.append(assay.memory_mb())
            time.sleep(0.25)
        use.result()
        beside_waiting_requests(assay)
        samples.append(assay.memory_mb())
    memory = f"{max(samples):.0f} MB at most, {samples[-1]:.0f} MB at the end"
    report("Web, worker and beat (PSS)", memory, target=f"under {MEMORY_MB} MB", met=max(samples) < MEMORY_MB)


if __name__ == "__main__":
    main()
