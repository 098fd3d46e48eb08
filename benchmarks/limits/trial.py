"""One try at a limit: what is sent, what should be said, and what that may cost."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from benchmarks.big_file import peak_memory
from benchmarks.client import Reply
from benchmarks.harness import report
from ingestion.limits import MB

SPARE_MB = 600
REFUSAL_SECONDS = 2


@dataclass(frozen=True)
class Trial:
    name: str
    # Gives what Assay said.
    send: Callable[[], str]
    # Words that show it was refused for the right cause, or taken whole.
    says: str
    # Of CPU time, so that a busy machine fails nothing.
    seconds: float = REFUSAL_SECONDS


def said_in(reply: Reply) -> str:
    return f"{reply.status} {reply.text}"


def cap_memory(process: psutil.Process) -> None:
    cap = process.memory_info().data + SPARE_MB * MB
    process.rlimit(resource.RLIMIT_DATA, (cap, cap))


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    """Theirs, and that of the commands that have ended."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())
    return running + commands.ru_utime + commands.ru_stime


def run(trial: Trial, servers: list[psutil.Process], commands: list[psutil.Process]) -> bool:
    """`commands` gains the command that the trial starts, if it starts one."""
    commands.clear()
    started, before = time.perf_counter(), _cpu_seconds(servers)
    with peak_memory(lambda: [*servers, *commands]) as peak:
        try:
            said = trial.send()
        except ConnectionError:
            said = "The connection was closed."
    seconds, waited = _cpu_seconds(servers) - before, time.perf_counter() - started
    met = trial.says in said and seconds < trial.seconds
    figures = f"{seconds:.2f} s of CPU in {waited:.2f} s, peak {peak.bytes / 1e6:,.0f} MB"
    words = trial.says if trial.says in said else said[-300:]
    report(trial.name, f"{figures}, {words!r}", target=f"{trial.seconds} s", met=met)
    return met
