"""The step model that every trace format becomes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec


class Kind(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    THOUGHT = "thought"
    CALL = "call"
    RESULT = "result"
    ERROR = "error"
    OTHER = "other"  # plain text, a speaker with no known role, or a shape that no reader knows


@dataclass(slots=True)
class Step:
    kind: Kind
    # Span offsets count code points of this. For a call it holds the arguments.
    text: str
    # The speaker, or the tool of a call or a result.
    name: str = ""
    call_id: str = ""
    failed: bool = False
    # The trace itself marks the step as its answer.
    final: bool = False
    seconds: float | None = None
    # For a result, the index of its call.
    call: int | None = None

    @property
    def heading(self) -> str:
        role = _HEADINGS[self.kind]
        if role.casefold() in self.name.casefold() and self.kind not in (Kind.CALL, Kind.RESULT):
            return self.name
        return f"{role}: {self.name}" if self.name else role


_HEADINGS = {
    Kind.SYSTEM: "System",
    Kind.USER: "User",
    Kind.ASSISTANT: "Assistant",
    Kind.THOUGHT: "Reasoning",
    Kind.CALL: "Tool call",
    Kind.RESULT: "Tool result",
    Kind.ERROR: "Error",
    Kind.OTHER: "",
}

# Gives the steps of one element of a trace, or None when the element is not in its format.
Reader = Callable[[Mapping[str, Any]], list[Step] | None]


def as_text(value: Any) -> str:
    """A string as it is, nothing for null, and JSON for anything else."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def first_of(element: Mapping[str, Any], keys: Iterable[str]) -> Any:
    for key in keys:
        if (value := element.get(key)) is not None and value != "":
            return value
    return None


def has_failed(element: Mapping[str, Any]) -> bool:
    status = as_text(first_of(element, ("status", "level"))).casefold()
    return bool(element.get("is_error") or element.get("error")) or status in ("error", "failed", "failure")


def with_outcome(steps: list[Step], element: Mapping[str, Any]) -> list[Step]:
    """Carry an element's failure and duration over to the last of its steps."""
    error = element.get("error")
    if error and error is not True and not any(as_text(error) in step.text for step in steps):
        steps.append(Step(Kind.ERROR, as_text(error)))
    if steps:
        steps[-1].failed = steps[-1].failed or has_failed(element)
        milliseconds = element.get("duration_ms")
        if isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e12:
            steps[-1].seconds = milliseconds / 1000
    return steps


def unknown(element: Any) -> Step:
    return Step(Kind.OTHER, "null" if element is None else as_text(element))
