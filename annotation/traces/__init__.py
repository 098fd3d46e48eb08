"""Reads a trace in any known format into steps. What no reader knows is kept whole, as JSON."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from annotation.traces import anthropic, openai_chat, openai_responses, potato
from annotation.traces.parts import text_of
from annotation.traces.steps import Kind, Reader, Step, as_text, unknown

__all__ = ["Kind", "Step", "as_text", "final_answer", "first_request", "is_trace", "read_trace"]

READERS: tuple[Reader, ...] = (openai_chat.read, anthropic.read, openai_responses.read, potato.read)

# Most tools have no way to report a failure but in their output.
_REPORTS_FAILURE = re.compile(
    r"""\s*(?:(?:\w*(?:error|exception))\s*[:(]|error\b(?!s|\s+(?:rate|count|code\s*:?\s*0))|traceback\ \(most
    |\{\s*"error"\s*:\s*(?:true|"[^"]|\{\s*")|\{\s*"status"\s*:\s*"(?:error|failed)")""",
    re.IGNORECASE | re.VERBOSE,
)
_GLANCE = 200


def read_trace(value: Any) -> list[Step]:
    steps: list[Step] = []
    for element in _elements(value):
        if isinstance(element, str):
            steps.append(potato.read_string(element))
        else:
            steps += _read_element(element) or [unknown(element)]
    _pair(steps)
    for step in steps:
        if step.kind is Kind.ERROR or (
            step.kind is Kind.RESULT and _REPORTS_FAILURE.match(step.text, 0, _GLANCE)
        ):
            step.failed = True
    return steps


def is_trace(value: Any) -> bool:
    """Whether a reader knows any of the first few elements."""
    return isinstance(value, list | Mapping) and any(
        _read_element(element) for element in _elements(value)[:3]
    )


def first_request(value: Any) -> str:
    """What the user first said, without reading the rest of the trace."""
    for element in _elements(value)[:5]:
        for step in _read_element(element) or ():
            if step.kind is Kind.USER and step.text:
                return step.text
    return ""


def final_answer(steps: Sequence[Step]) -> int | None:
    """The index of the agent's last word: its last message or marked answer, or else its last call."""
    backwards = range(len(steps) - 1, -1, -1)
    for index in backwards:
        if steps[index].final or (steps[index].kind is Kind.ASSISTANT and steps[index].text):
            return index
    return next((index for index in backwards if steps[index].kind is Kind.CALL), None)


def _elements(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, Mapping) and isinstance(value.get("messages"), list):
        # A whole request body, in which Anthropic keeps the system prompt apart.
        system = [{"role": "system", "content": text_of(value["system"])}] if value.get("system") else []
        rest = {key: child for key, child in value.items() if key not in ("system", "messages")}
        return [*system, *value["messages"], *([rest] if rest else [])]
    return [] if value is None else [value]


def _read_element(element: Any) -> list[Step] | None:
    if isinstance(element, Mapping):
        for read in READERS:
            if steps := read(element):
                return steps
    return None


def _pair(steps: list[Step]) -> None:
    """Point each result at its call: by id, or else at the first of the latest calls to lack one."""
    by_id: dict[str, int] = {}
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    answered: set[int] = set()
    for index, step in enumerate(steps):
        if step.kind is Kind.CALL:
            if index and steps[index - 1].kind is not Kind.CALL:
                waiting.clear()
            for name in {"", step.name}:
                waiting[name].append(index)
            if step.call_id:
                by_id[step.call_id] = index
        elif step.kind is Kind.RESULT:
            step.call = by_id.get(step.call_id)
            queue = waiting.get(step.name) or waiting[""]
            while step.call is None and queue:
                candidate = queue.popleft()
                if candidate not in answered and not (step.call_id and steps[candidate].call_id):
                    step.call = candidate
            if step.call is not None:
                answered.add(step.call)
                step.name = step.name or steps[step.call].name
