"""What a job that calls models keeps in its state."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar, Self

from jobs.models import Job
from judging.engine.budget import Usage


class _Kept:
    key: ClassVar[str]

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(**job.state.get(cls.key, {}))

    def store(self, job: Job) -> None:
        job.state[self.key] = vars(self)


@dataclass
class Tally(_Kept):
    """Counts of items, once for each version, and of calls."""

    key = "tally"

    # Those with a result, cached ones and abstentions included.
    judged: int = 0
    cached: int = 0
    abstained: int = 0
    failed: int = 0
    calls: int = 0
    unpriced_calls: int = 0
    cost_usd: float = 0.0
    last_error: str = ""

    def add_usage(self, usage: Usage) -> None:
        self.calls += usage.calls
        self.unpriced_calls += usage.unpriced_calls
        self.cost_usd += usage.cost_usd


@dataclass
class Progress(_Kept):
    key = "judging"

    # Which of the work's versions is in hand.
    index: int = 0
    # Each of its items up to this id is done, pending or given up.
    after: int = 0
    exhausted: bool = False
    pending: list[int] = field(default_factory=list)
    given_up: list[int] = field(default_factory=list)
    # Failed attempts, by item id.
    attempts: dict[str, int] = field(default_factory=dict)
    # Steps in a row in which calls failed and none was answered.
    barren: int = 0
    # Those in a row whose failures were not of a kind that passes.
    refused: int = 0
    # By item id: how often it has failed while a test call was answered, since one last was not.
    strikes: dict[str, int] = field(default_factory=dict)
    # Items a second, and seconds a call, in the last step.
    pace: float = 0.0
    latency: float = 0.0
    # The cost of a call that the last share of the budget did not cover.
    needs: float = 0.0

    def remove(self, job: Job, items: Collection[int]) -> None:
        """Count them as done."""
        gone = set(items)
        job.done += len(gone)
        self.pending = [item for item in self.pending if item not in gone]
        for item in gone:
            self.attempts.pop(str(item), None)
