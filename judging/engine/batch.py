"""One step's batch: the calls run on a thread of their own while this one saves what they bring."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from annotation.items import lock_items, payloads
from jobs.models import Job, Status
from judging.engine.budget import Usage, record
from judging.engine.progress import Progress, Tally
from judging.engine.sampling import Done, Drawn, Event, Failed, Sampler, Task
from judging.models import PromptVersion, Verdict
from judging.predictions import Judged
from tenancy.sql import as_json, fetch, retried

SAVE_SECONDS = 0.5
# Of payloads, for each call at once. Many runs share one process.
BYTES_PER_SLOT = 128 * 1024

Keep = Callable[[PromptVersion, list[Judged]], None]


def load_tasks(version: PromptVersion, items: Sequence[int], slots: int) -> tuple[deque[Task], set[int]]:
    """The first of the items, as many as may be held in memory, and those among them that are deleted."""
    found: dict[int, tuple[int, Any]] = {}
    asked, size, more = 0, 0, 2 * slots
    while more > 0 and (part := items[asked : asked + more]):
        found |= (loaded := payloads(part))
        asked += len(part)
        size += sum(len(as_json(data)) for _, data in loaded.values())
        # The next ones may be far larger than those seen, so their number grows by stages.
        more = min(8 * asked, (BYTES_PER_SLOT * slots - size) * asked // max(size, 1))
    cached: dict[int, dict[tuple[int, int], Verdict]] = defaultdict(dict)
    for verdict in Verdict.objects.filter(version=version, item__in=list(found)):
        cached[verdict.item_id][verdict.digest, verdict.sample] = verdict
    tasks = deque(Task(item, *found[item], cached[item]) for item in items if item in found)
    return tasks, set(items[:asked]) - found.keys()


@dataclass
class Batch:
    job: Job
    progress: Progress
    sampler: Sampler
    keep: Keep

    answered: int = 0
    finished: int = 0
    seconds_waited: float = 0.0
    failures: list[Failed] = field(default_factory=list)

    def run(self, seconds: float) -> None:
        from tenancy.outbound import allowed_addresses

        sampler, allowed = self.sampler, allowed_addresses(self.job.project.organisation)
        sampler.deadline, stake = time.monotonic() + seconds, sampler.caller.stake
        with ThreadPoolExecutor(1) as thread, stake:
            calls = thread.submit(asyncio.run, sampler.run(allowed))
            try:
                over = False
                while not over:
                    over = stake.attend(calls, SAVE_SECONDS)
                    usage = self._save([sampler.events.popleft() for _ in range(len(sampler.events))])
                    stake.recorded(usage, last=over and not calls.exception())
                    if not Job.objects.filter(pk=self.job.pk, status=Status.RUNNING).exists():
                        sampler.stop()
            finally:
                sampler.stop()
            calls.result()
        sampler.caller.remember_rejections()

    def _save(self, events: list[Event]) -> Usage:
        drawn = [event for event in events if isinstance(event, Drawn)]
        done = [event for event in events if isinstance(event, Done)]
        failures = [event for event in events if isinstance(event, Failed)]
        usage = Usage()
        for failure in failures:
            usage.add_failure(failure.error)
        for answer in filter(None, (event.answer for event in drawn)):
            answer.add_to(usage)
            self.seconds_waited += answer.seconds
        self.answered += len(drawn)
        self.finished += len(done)
        self.failures += failures

        tally = Tally.of(self.job)
        tally.add_usage(usage)
        tally.judged += len(done)
        tally.cached += sum(event.cached for event in done)
        tally.abstained += sum(all(each.value is None for each in event.judged.verdicts) for event in done)
        tally.store(self.job)
        self.progress.remove(self.job, [event.judged.item_id for event in done])
        self.progress.store(self.job)
        retried(
            partial(self._write, [event.verdict for event in drawn], [event.judged for event in done], usage)
        )
        return usage

    def _write(self, verdicts: list[Verdict], judged: list[Judged], usage: Usage) -> None:
        """Verdicts, spend and progress go together, so that a killed worker leaves them in agreement."""
        job = self.job
        touched = {each.item_id for each in verdicts} | {each.item_id for each in judged}
        existing = set(lock_items(job.project, touched))  # some may have been deleted
        if rows := [
            {name: getattr(each, name) for name in _COLUMNS} for each in verdicts if each.item_id in existing
        ]:
            fetch(_INSERT, [as_json(rows)])
        if judged := [each for each in judged if each.item_id in existing]:
            self.keep(self.sampler.version, judged)
        record(job.project_id, self.sampler.caller.model.model, usage)
        Job.objects.filter(pk=job.pk).update(state=job.state, done=job.done, total=job.total)


_COLUMNS = [each.attname for each in Verdict._meta.concrete_fields if not each.primary_key]
_INSERT = f"""
    INSERT INTO judging_verdict ({", ".join(_COLUMNS)})
    SELECT {", ".join(_COLUMNS)} FROM jsonb_populate_recordset(NULL::judging_verdict, %s::jsonb)
    ON CONFLICT DO NOTHING
"""
