"""Drawing the samples of a batch of items, many at once, on an event loop that touches no database."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from annotation.display import DisplaySettings, Transcript, View, build_view, view_as_text
from annotation.schemes import Scheme
from judging.engine.calls import Answer, Caller
from judging.engine.stake import OutOfAllowance
from judging.models import Abstention, PromptVersion, Verdict
from judging.predictions import Judged
from judging.prompts import Prompter
from judging.providers.base import CallFailed, Filtered, NeedsAttention, RateLimited, TooLong
from judging.replies import read_reply
from stats.voting import vote_is_decided

if TYPE_CHECKING:
    from tenancy.outbound import Address, Client

# Fewer than text has, since a prompt that is too long costs a second call, or is cut without a word.
_SAFE_BYTES_PER_TOKEN = 3
_SHRINK = 0.7
_FAILURES_OF_AN_OUTAGE = 8


@dataclass(frozen=True, slots=True)
class Task:
    item_id: int
    content_id: int
    data: Mapping[str, Any]
    # By digest and sample number.
    cached: Mapping[tuple[int, int], Verdict]


@dataclass(frozen=True, slots=True)
class Drawn:
    verdict: Verdict
    # None when the provider turned the prompt away.
    answer: Answer | None


@dataclass(frozen=True, slots=True)
class Done:
    judged: Judged
    cached: bool


@dataclass(frozen=True, slots=True)
class Failed:
    item_id: int
    error: CallFailed


Event = Drawn | Done | Failed


@dataclass
class Sampler:
    version: PromptVersion
    scheme: Scheme
    display: DisplaySettings
    caller: Caller
    k: int
    stop_early: bool
    tasks: deque[Task]
    slots: int
    # Make one call, to see whether the model answers again.
    probing: bool = False
    # The model is known to answer, so failures in a row are no sign of an outage.
    retrying: bool = False
    # Filled here and emptied by the thread that saves them.
    events: deque[Event] = field(default_factory=deque)
    # No call starts after this. Calls in flight are paid for, so they are awaited.
    deadline: float = 0.0
    # The cost of the cheapest call that the allowance did not cover.
    unaffordable: float | None = None

    def __post_init__(self) -> None:
        self._prompter = Prompter(self.version, self.scheme)
        self._failures_in_a_row = 0

    def stop(self) -> None:
        self.deadline = 0.0

    async def run(self, allowed: Collection["Address"]) -> None:
        from tenancy.outbound import Client

        async with Client(allowed) as client, asyncio.TaskGroup() as group:
            for _ in range(1 if self.probing else self.slots):
                group.create_task(self._work(client))

    async def _work(self, client: "Client") -> None:
        while self.tasks and time.monotonic() < self.deadline:
            task = self.tasks.popleft()
            try:
                await self._judge(client, task)
            except OutOfAllowance as short:
                self.unaffordable = min(short.cost_usd, self.unaffordable or short.cost_usd)
                return
            except CallFailed as error:
                self.events.append(Failed(task.item_id, error))
                self._failures_in_a_row += 1
                outage = self._failures_in_a_row >= max(_FAILURES_OF_AN_OUTAGE, self.slots)
                if (
                    self.probing
                    or (outage and not self.retrying)
                    or isinstance(error, RateLimited | NeedsAttention)
                ):
                    self.stop()

    async def _judge(self, client: "Client", task: Task) -> None:
        view = build_view(self.display, task.data)
        whole = view_as_text(view)
        digest = int.from_bytes(hashlib.blake2b(whole.text.encode(), digest_size=8).digest(), signed=True)
        verdicts: list[Verdict] = []
        shown = None
        while len(verdicts) < self.k:
            verdict = task.cached.get((digest, len(verdicts)))
            if verdict is None:
                if self._decided(verdicts):
                    break
                if shown and time.monotonic() >= self.deadline:
                    return
                verdict = Verdict(
                    project_id=self.version.project_id,
                    version_id=self.version.pk,
                    item_id=task.item_id,
                    digest=digest,
                    sample=len(verdicts),
                )
                shown = await self._draw(client, verdict, view, shown or self._fitted(view, whole))
            verdicts.append(verdict)
        judged = Judged(task.item_id, task.content_id, len(whole.text), verdicts, self.k)
        self.events.append(Done(judged, cached=shown is None))

    def _decided(self, verdicts: list[Verdict]) -> bool:
        single_choice = self.scheme.categories is not None
        return (
            self.stop_early and single_choice and vote_is_decided([each.value for each in verdicts], self.k)
        )

    def _fitted(self, view: View, whole: Transcript) -> Transcript:
        model = self.caller.model
        if not model.context:
            return whole
        for_prompt = max(model.context - model.max_tokens, model.context // 2)
        room = for_prompt * _SAFE_BYTES_PER_TOKEN - len(self._prompter("").text.encode())
        size = len(whole.text.encode())
        return whole if size <= max(0, room) else view_as_text(view, max(0, room) * len(whole.text) // size)

    async def _draw(self, client: "Client", verdict: Verdict, view: View, shown: Transcript) -> Transcript:
        """Fill the verdict in, and return the item as it was shown."""
        answer = None
        while answer is None and not verdict.abstention:
            try:
                answer = await self.caller.call(client, self._prompter(shown.text))
            except Filtered as refusal:
                verdict.abstention, verdict.raw = Abstention.REFUSED, str(refusal)
            except TooLong as refusal:
                shorter = view_as_text(view, int(len(shown.text) * _SHRINK))
                if len(shorter.text) >= len(shown.text):
                    verdict.abstention, verdict.raw = Abstention.TOO_LONG, str(refusal)
                shown = shorter
        verdict.omitted = shown.omitted
        if answer:
            reading = read_reply(answer.completion, self.scheme, view)
            for name in ("value", "abstention", "confidence", "reasoning", "raw"):
                setattr(verdict, name, getattr(reading, name))
            for name in ("input_tokens", "output_tokens", "cost_usd", "seconds", "temperature"):
                setattr(verdict, name, getattr(answer, name))
        self._failures_in_a_row = 0
        self.events.append(Drawn(verdict, answer))
        if self.probing:
            self.stop()
        return shown
