"""Chooses what to show of an item when the project does not say.

Showing a label, a verdict or a reference answer would spoil every figure, while leaving out a field is seen
at once and mended with `instance_display`. So fields are let in by name, and others only when nothing better
is there.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from annotation.display.settings import DisplaySettings
from annotation.traces import is_trace

TASKS = (
    "text",
    "task_description",
    "instruction",
    "question",
    "prompt",
    "query",
    "input",
    "inputs",
    "user_input",
)
_WEAKER_TASKS = ("task", "content", "message", "description", "request", "title")
_CONTEXTS = (
    "system",
    "system_prompt",
    "instructions",
    "context",
    "contexts",
    "retrieved_contexts",
    "documents",
)
TRACES = ("messages", "conversation", "conversations", "trace", "trajectory", "steps", "dialogue", "turns")
OUTPUTS = (
    "output",
    "outputs",
    "response",
    "completion",
    "final_answer",
    "actual_output",
    "model_output",
    "reply",
)
PAIRS = tuple(
    (f"{stem}_{left}", f"{stem}_{right}")
    for stem in ("response", "output", "answer", "completion", "conversation", "summary")
    for left, right in ("ab", "12")
)

_JUDGEMENT = """
label labeled labelled verdict judge judgement judgment judged gold golden truth gt reference ref expected
ideal target solution human annotation annotator rater reviewer rating rated score scored grade grader
feedback reward correct correctness eval evaluation evaluator assessment critique winner preference
preferred chosen rejected outcome
"""
# Inside a trace these are the agent's own words; beside it they are someone's opinion of it, or a signal.
_BESIDE_A_TRACE = """
status error success passed pass fail failed failure result answer prediction predicted pred confidence prob
probability reason reasoning rationale explanation justification comment note tag flag flagged priority
metadata meta metric quality class category sentiment decision signal id uuid level why remark
"""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_JUDGEMENT_WORDS = frozenset(_JUDGEMENT.split())
_TOP_LEVEL_WORDS = _JUDGEMENT_WORDS | frozenset(_BESIDE_A_TRACE.split())
_SHORTEST_PROSE = 30


class _ByName(NamedTuple):
    tasks: list[str]
    contexts: list[str]
    outputs: list[str]
    traces: list[str]
    generated: list[str]
    answers: list[str]
    others: list[str]


# Every arriving item passes here, and a project's items have few different sets of keys.
@lru_cache(maxsize=256)
def _sort_keys(usable: tuple[str, ...], text_key: str) -> _ByName:
    by_name = {_plain(key): key for key in reversed(usable)}

    def named(names: tuple[str, ...]) -> list[str]:
        return [by_name[name] for name in names if name in by_name]

    return _ByName(
        tasks=[*([text_key] if text_key in usable else []), *named(TASKS)] or named(_WEAKER_TASKS)[:1],
        contexts=named(_CONTEXTS),
        outputs=[key for pair in PAIRS if len(named(pair)) == 2 for key in named(pair)] + named(OUTPUTS),
        traces=named(TRACES),
        generated=named(("prediction", "generated_answer", "model_answer")),
        answers=named(("answer",)),
        others=[key for key in usable if not _is_named(key, _TOP_LEVEL_WORDS)],
    )


def choose_keys(settings: DisplaySettings, data: Mapping[str, Any]) -> list[str]:
    """The top-level keys to show, in reading order."""
    properties = settings.item_properties
    hidden = {properties.id_key, *settings.hidden_fields}
    usable = [key for key, value in data.items() if key not in hidden and (value or value == 0)]
    # A huge set of keys is not worth keeping.
    sort = _sort_keys if sum(map(len, usable)) < 4000 else _sort_keys.__wrapped__
    tasks, contexts, outputs, traces, generated, answers, others = sort(tuple(usable), properties.text_key)
    work = outputs + [key for key in traces if not isinstance(data[key], int | float)]
    work = work or [key for key in others if key not in tasks and is_trace(data[key])]
    if not work:
        # Beside an output, `answer` is the reference. Alone, it is what is being reviewed.
        prose = [key for key in others if key not in tasks and _is_substantial(data[key])]
        work = [*prose, *(key for key in generated if _is_substantial(data[key]))] or answers
    return list(dict.fromkeys([*tasks, *contexts, *work] or others))


def without_judgements(key: str, value: Any, hidden: tuple[str, ...]) -> Any:
    """A chosen field's value, less the labels and scores that were stored inside it."""
    # A classifier's output is a label, and a click has a target.
    own = (
        ("label", "solution", "target")
        if _plain(key) in OUTPUTS
        else ("target",)
        if _plain(key) in TRACES
        else ()
    )
    return _without(key, value, hidden, own)


def _without(key: str, value: Any, hidden: tuple[str, ...], own: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_without(key, element, hidden, own) for element in value]
    if not isinstance(value, Mapping):
        return value
    inside = tuple(name.removeprefix(f"{key}.") for name in hidden if name.startswith(f"{key}."))
    return {
        # What the agent sent and received is evidence, whatever its keys are called.
        name: child if name in EVIDENCE and not inside else _without(name, child, inside, own)
        for name, child in value.items()
        if name not in inside and (name in own or not _is_named(name, _JUDGEMENT_WORDS))
    }


EVIDENCE = frozenset(
    {
        "content",
        "tool_calls",
        "function_call",
        "action",
        "observation",
        "arguments",
        "input",
        "output",
        "parts",
    }
)


def beside_previous(keys: list[str]) -> Iterator[bool]:
    names = [_plain(key) for key in keys]
    return (index > 0 and (names[index - 1], name) in PAIRS for index, name in enumerate(names))


def _is_substantial(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) >= _SHORTEST_PROSE and (" " in value or not value.isascii())
    children = value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ()
    return any(_is_substantial(child) for child in children)


@lru_cache(maxsize=4096)
def _plain(key: str) -> str:
    return key.strip().lower().replace(" ", "_").replace("-", "_")


@lru_cache(maxsize=4096)
def _is_named(key: str, words: frozenset[str]) -> bool:
    return any(word in words or word.removesuffix("s") in words for word in words_of(key))


def words_of(key: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(key)]
