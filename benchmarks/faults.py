"""Kills web, worker, beat, Valkey and PostgreSQL in turn while Assay is at work and its providers fail.

Some calls fail all along. The model and Langfuse are also wholly down during some of the kills, and again
after the last. Afterwards it checks that nothing was lost or doubled, and compares the reports with a calm
run's.
"""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from typing import Any

import psutil
from django.conf import settings
from django.db import connection

from annotation.models import Item, Label
from benchmarks.harness import Assay, answers_at, report, running, wait_until
from benchmarks.workload import CAP, RUN, Providers, Workload
from jobs.models import Job, Status
from judging.engine.budget import spent
from judging.engine.progress import Tally
from judging.models import Prediction, Waiting
from tests.fakes.langfuse import FakeLangfuse
from tests.fakes.llm import FakeModel

PID_FILES = ["web.pid", "worker.pid", "beat.pid", "servers/valkey.pid", "servers/postgres/postmaster.pid"]
FAILING = 0.1
# Longer than the longest wait between two tries.
RECOVERY_SECONDS = 400
# What is wholly down during each kill. Its length has no factor in common with the number of parts.
OUTAGES = ["", "model", "model langfuse", "port langfuse", "", "port", ""]


def kill(pid_file: str, *, whole: bool) -> None:
    """`kill -9` of a part's main process, or of its children too. Returns once `up` has replaced it."""

    def current() -> int | None:
        with suppress(FileNotFoundError, IndexError):
            return int((settings.ASSAY_HOME / pid_file).read_text().split()[0])
        return None

    victim = psutil.Process(current())
    for process in [victim, *(victim.children(recursive=True) if whole else ())]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: current() not in (None, victim.pid), f"a new {pid_file}")


def take_down(outage: str, providers: Providers, model: FakeModel) -> None:
    """These are down from now on, and the rest are up. "port" has the model refuse connections."""
    before, providers.down = providers.down, set(outage.split())
    if "port" in providers.down - before:
        model.stop_listening()
    elif "port" in before - providers.down:
        model.listen()


@contextmanager
def workload(assay: Assay, slug: str, providers: Providers) -> Iterator[Workload]:
    with FakeModel(providers.judge, latency=0.05) as model, FakeLangfuse() as langfuse:
        langfuse.before = providers.langfuse
        config = {
            "num_annotators_per_item": CAP,
            "ai_support": model.ai_support(),
            "ai_budget": {"cap_calls": 10**6},
            "judge_alignment": {"arrivals": {"enabled": True}},
            "trace_ingestion": {"sources": [langfuse.source(poll_interval=1)]},
        }
        with assay.project(config, org=slug) as project:
            project.salt = "the same audit draws in both runs"
            project.save(update_fields=["salt"])
            work = Workload(assay, project, model, langfuse)
            try:
                yield work
            finally:
                work.sending.clear()
                work.arriving.clear()


def finish(work: Workload) -> dict[str, Any]:
    """Lets all work end, judges what was labelled last, and returns the reports."""
    work.sent.result()
    connection.close()  # It may have been cut.
    with suppress(TimeoutError):  # The checks say what is missing.
        wait_until(lambda: Item.objects.count() >= len(work.traces), "the poller", RECOVERY_SECONDS)
    work.arriving.clear()
    for thread in work.others:
        thread.result()
    runs = Job.objects.filter(kind__startswith="judg")
    busy = (runs.filter(status=Status.RUNNING), Waiting.objects.all())
    for last_run in (True, False):
        with suppress(TimeoutError):
            wait_until(lambda: not any(each.exists() for each in busy), "the runs", RECOVERY_SECONDS)
        if last_run:
            work.call(work.manager, "POST", RUN, {})
    alignment = work.manager.get("/admin/judge-alignment").json()["per_schema"]["outcome"]
    gold = {row["id"]: row["gold"] for row in work.manager.get("export/?format=jsonl").lines()}
    return {
        "alignment": {key: alignment[key] for key in ("kappa", "agreement_rate", "n", "confusion")},
        "gold": gold,
        "queue": work.manager.get("/admin/triage-queue").json()["n_items"],
    }


def check(work: Workload, providers: Providers) -> dict[str, object]:
    """What is wrong under each heading, which should be nothing."""
    items = Counter(Item.objects.values_list("external_id", flat=True))
    labels = Counter(Label.objects.values_list("item__external_id", "annotator__name"))
    per_item = Counter(item for item, _ in labels.elements())
    runs = Job.objects.filter(kind__startswith="judg")
    stopped = runs.exclude(status=Status.DONE)
    return {
        "Traces lost": work.traces - set(items),
        "Traces doubled or unknown": items - Counter(work.traces),
        "Labels lost": Counter(work.labels) - labels,
        "Labels doubled or unknown": labels - Counter(set(work.labels)),
        "Items over or under the cap": {item: per_item[item] for item in items if per_item[item] != CAP},
        "Runs that did not finish": [f"{job} is {job.status}: {job.message}" for job in stopped],
        "Runs that paused": work.paused,
        "Items given up": sum(Tally.of(job).failed for job in runs),
        "Items without a verdict": items.total() - Prediction.objects.count(),
        "Answered calls missing from the spend": max(
            0, providers.answered - spent(work.project).charged.calls
        ),
        "Replies of 500": work.server_errors,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--outage", type=float, default=60, help="Seconds that the last outage lasts.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draw = random.Random(options.seed)

    with running() as assay:
        providers = Providers(options.seed, FAILING)
        with workload(assay, "stormy", providers) as stormy:
            stormy.start(pace=0.3)
            wait_until(lambda: stormy.labels or stormy.sent.done(), "the first label")
            for pid_file, outage in islice(zip(cycle(PID_FILES), cycle(OUTAGES)), options.kills):
                take_down(outage, providers, stormy.model)
                time.sleep(draw.uniform(0.2, 1))
                kill(pid_file, whole=draw.random() < 0.5)
                wait_until(lambda: answers_at(assay.port), "Assay to recover")
            take_down("model langfuse", providers, stormy.model)
            time.sleep(options.outage)
            stormy.sending.clear()
            take_down("", providers, stormy.model)
            reports = finish(stormy)
            faults, used = check(stormy, providers), spent(stormy.project)
        with workload(assay, "calm", Providers(options.seed, 0)) as calm:
            calm.start(stormy.rounds)
            expected = finish(calm)
    faults["Reports unlike the calm run's"] = {
        name: (reports[name], expected[name]) for name in expected if reports[name] != expected[name]
    }

    report(
        "Kills, providers' failures, repeated requests",
        f"{options.kills}, {providers.failures}, {stormy.repeats}",
    )
    report(
        "Traces, labels, verdicts", f"{len(stormy.traces)}, {len(stormy.labels)}, {reports['alignment']['n']}"
    )
    report(
        "Calls answered, recorded, charged as lost", f"{providers.answered}, {used.calls}, {used.lost_calls}"
    )
    for name, found in faults.items():
        report(name, str(found)[:1000] if found else 0, target="0", met=not found)
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
