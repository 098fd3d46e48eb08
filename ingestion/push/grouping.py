"""Lets threads that each bring a little work have it done together, by one of them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

# The longest wait for the threads of the last group, which tend to come back together.
LINGER_SECONDS = 0.004
_MOST_REMEMBERED = 10_000


def _closed() -> threading.Lock:
    """The cheapest way to wait for one other thread."""
    (gate := threading.Lock()).acquire()
    return gate


@dataclass
class _Group(Generic[T]):
    expected: int
    works: list[T] = field(default_factory=list)
    followers: list[threading.Lock] = field(default_factory=list)
    turn: threading.Lock = field(default_factory=_closed)
    full: threading.Lock = field(default_factory=_closed)


class Grouper(Generic[T]):
    """For each key, one group is being dealt with while the next gathers. A lone thread never waits."""

    def __init__(self, deal_with: Callable[[str, list[T]], None]) -> None:
        self._deal_with = deal_with
        self._lock = threading.Lock()
        self._gathering: dict[str, _Group[T]] = {}
        self._busy: set[str] = set()
        # How many threads each key had at once when its last group ended, where that was more than one.
        self._crowds: dict[str, int] = {}

    def join(self, key: str, work: T) -> None:
        """Returns once `work` has been dealt with."""
        with self._lock:
            if leads := key not in self._gathering:
                self._gathering[key] = _Group(self._crowds.get(key, 1))
            group = self._gathering[key]
            group.works.append(work)
            if len(group.works) == group.expected:
                group.full.release()
            if not leads:
                group.followers.append(gate := _closed())
            elif key not in self._busy:
                self._busy.add(key)
                group.turn.release()
        if leads:
            self._lead(key, group)
        else:
            gate.acquire()

    def _lead(self, key: str, group: _Group[T]) -> None:
        group.turn.acquire()
        group.full.acquire(timeout=LINGER_SECONDS)
        with self._lock:
            del self._gathering[key]
        try:
            self._deal_with(key, group.works)
        finally:
            with self._lock:
                self._hand_over(key, len(group.works))
            for gate in group.followers:
                gate.release()

    def _hand_over(self, key: str, crowd: int) -> None:
        if following := self._gathering.get(key):
            following.expected = crowd = crowd + len(following.works)
            following.full = _closed()
            following.turn.release()
        else:
            self._busy.remove(key)
        if len(self._crowds) >= _MOST_REMEMBERED:
            self._crowds.clear()
        if crowd > 1:
            self._crowds[key] = crowd
        else:
            self._crowds.pop(key, None)
