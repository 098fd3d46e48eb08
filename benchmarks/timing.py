"""Taking times and printing results."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Timings:
    milliseconds: list[float]
    seconds: float

    @property
    def p50(self) -> float:
        return float(np.percentile(self.milliseconds, 50))

    @property
    def p95(self) -> float:
        return float(np.percentile(self.milliseconds, 95))

    @property
    def per_second(self) -> float:
        return len(self.milliseconds) / self.seconds

    def __str__(self) -> str:
        rate = f"{self.per_second:,.1f}/s"
        return f"p50 {self.p50:,.1f} ms, p95 {self.p95:,.1f} ms, {rate}, n={len(self.milliseconds):,}"


def measure(action: Callable[[], object], times: int = 30, warm_up: int = 2) -> Timings:
    return measure_together([action], times, warm_up)


def measure_together(actions: Sequence[Callable[[], object]], times: int = 30, warm_up: int = 2) -> Timings:
    """Each action in a closed loop on its own thread, `times` times each."""

    def loop(action: Callable[[], object], count: int) -> list[float]:
        milliseconds = []
        for _ in range(count):
            started = time.perf_counter()
            action()
            milliseconds.append(1000 * (time.perf_counter() - started))
        return milliseconds

    with ThreadPoolExecutor(len(actions)) as threads:
        run = threads.map if len(actions) > 1 else map  # A lone action keeps the caller's scope.
        list(run(loop, actions, [warm_up] * len(actions)))
        started = time.perf_counter()
        loops = list(run(loop, actions, [times] * len(actions)))
        return Timings([each for one in loops for each in one], time.perf_counter() - started)


def report(name: str, result: object, *, target: str = "", met: bool | None = None) -> None:
    """One line for each result. The load is there because a busy machine makes any time meaningless."""
    verdict = {True: ": met", False: ": MISSED", None: ""}[met]
    aim = f"  (target {target}{verdict})" if target else ""
    print(f"{name:<52} {result}{aim}  [load {os.getloadavg()[0]:.1f}]", flush=True)
