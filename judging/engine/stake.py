"""What a step may have spent is written down before its calls start, so a killed worker hides none of it."""

import asyncio
import math
import threading
import time
from concurrent.futures import Future
from typing import Any

from jobs.models import Job
from judging.engine import permits
from judging.engine.budget import Allowance, Usage

_NOTHING = Allowance(0, 0)
_GLANCE_SECONDS = 0.002


class OutOfAllowance(Exception):
    def __init__(self, cost_usd: float) -> None:
        self.cost_usd = cost_usd


class Stake:
    """Calls draw on it from their event loop, while the step's own thread writes it to the job's permit.

    Quick calls would queue for a write each, so it is written ahead by twice what was spent lately.
    """

    def __init__(self, allowance: Allowance, job: Job | None = None) -> None:
        self._allowance, self._job = allowance, job
        # Totals since the step began. `_drawn` is `_spent` and the most that the calls in flight can cost.
        self._drawn = self._spent = self._recorded = self._recorded_earlier = _NOTHING
        self._written = _NOTHING if job else Allowance()
        self._closed = False
        self._lock, self._wanted = threading.Lock(), threading.Event()

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # After an error nothing more is written, so the calls that wait for that must give up.
        self._closed |= error is not None

    async def draw(self, most_usd: float) -> None:
        """Set aside the most that one call can cost. Raises OutOfAllowance."""
        if not (self._allowance - self._drawn).covers(most_usd):
            raise OutOfAllowance(most_usd)
        with self._lock:
            self._drawn += Allowance(most_usd, 1)
        while self._drawn.least(self._written) != self._drawn:
            if self._closed:
                self.settle(most_usd, None)
                raise OutOfAllowance(most_usd)
            self._wanted.set()
            await asyncio.sleep(_GLANCE_SECONDS)

    def settle(self, most_usd: float, cost_usd: float | None) -> None:
        """The call is over. Its cost is None if it does not count."""
        spent = _NOTHING if cost_usd is None else Allowance(cost_usd, 1)
        with self._lock:
            self._drawn += spent - Allowance(most_usd, 1)
            self._spent += spent

    def attend(self, calls: Future[Any], seconds: float) -> bool:
        """Write whenever a call waits for that, for this long. True once the calls are over."""
        deadline = time.monotonic() + seconds
        calls.add_done_callback(lambda _: self._wanted.set())
        while not calls.done() and self._wanted.wait(max(0, deadline - time.monotonic())):
            self._wanted.clear()
            if time.monotonic() >= deadline:
                break
            if not calls.done():
                self._write()
        return calls.done()

    def recorded(self, usage: Usage, *, last: bool = False) -> None:
        """This much more is in Spend now."""
        self._recorded_earlier, self._recorded = self._recorded, self._recorded + usage.charged
        if not last:
            self._write()
        elif self._job:
            self._written = _NOTHING
            permits.renew(self._job, 0, 0)

    def _write(self) -> None:
        if self._job is None:
            return
        with self._lock:
            lately = self._spent - self._recorded_earlier
            ahead = (self._drawn + lately + lately).least(self._allowance)
            target = Allowance(max(ahead.cost_usd, self._drawn.cost_usd), ahead.calls)
            self._written = self._written.least(target)
        staked = target - self._recorded
        if permits.renew(self._job, math.ceil(staked.calls), max(0, staked.cost_usd)):
            self._written = target
        else:
            self._closed = True
