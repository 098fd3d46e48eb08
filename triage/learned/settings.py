"""The project file's `learned_queue` block."""

import re
from collections.abc import Hashable
from typing import Any, Literal, Self

from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from tenancy.blocks import Block
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.sections import ConfigChange, Section

_SOUNDS_BAD = re.compile(
    r"(fail|error|incorrect|wrong|bad|unsafe|harmful|hallucinat|unsuccessful).*|no|false", re.I
)


class LearnedQueue(Block):
    enabled: bool = True
    target: Literal["failures", "judge_errors"] = "failures"
    # The first scheme that a judge could answer, unless given.
    scheme: str = ""
    failure_labels: tuple[str, ...] = ()

    def scheme_in(self, project: Project) -> Scheme:
        task = TaskSettings.of(project)
        scheme = (
            task.scheme(self.scheme)
            if self.scheme
            else next((s for s in task.annotation_schemes if s.options), None)
        )
        if scheme is None or not scheme.options:
            raise Refused("It needs a scheme with labels. Add one, or turn the learned queue off.")
        return scheme

    def failures_in(self, scheme: Scheme) -> set[Hashable]:
        """The labels that count as a failure."""
        if not scheme.categories:
            names = {option.name for option in scheme.options}
            if unknown := set(self.failure_labels) - names:
                raise scheme.refuse(f"{unknown.pop()!r} is not one of its labels.")
            return set(self.failure_labels or names)
        if self.failure_labels:
            return {scheme.clean(label) for label in self.failure_labels}
        if scheme.ordinal:
            return set(scheme.categories[: len(scheme.categories) // 2])
        if guessed := {label for label in scheme.categories if _SOUNDS_BAD.fullmatch(label)}:
            return guessed
        raise Refused(f"Say which labels of {scheme.name} are failures, in failure_labels.")


def is_failure(answer: Any, failures: set[Hashable]) -> bool:
    if isinstance(answer, list):
        return any((each["label"] if isinstance(each, dict) else each) in failures for each in answer)
    return answer in failures


class LearnedQueueSettings(Section):
    learned_queue: LearnedQueue | None = None

    @property
    def in_force(self) -> LearnedQueue | None:
        return self.learned_queue if self.learned_queue and self.learned_queue.enabled else None

    def to_store(self, change: ConfigChange) -> Self:
        if queue := self.in_force:
            try:
                scheme = queue.scheme_in(change.project)
                if queue.target == "failures":
                    queue.failures_in(scheme)
            except Refused as refusal:
                raise Refused(f"learned_queue: {refusal.message}") from None
        return self

    def stored(self, change: ConfigChange, previous: Self) -> None:
        from triage.learned.learning import start_over

        if self.in_force != previous.in_force:
            start_over(change.project)
