"""Potato's shapes: bare strings, speaker and text, typed steps, and thought, action and observation."""

import re
from collections.abc import Mapping
from typing import Any

from annotation.traces.parts import text_of
from annotation.traces.steps import Kind, Step, as_text, first_of, with_outcome

_ANSWER = re.compile(r"final|answer|send_message|respond|response|finish|submit|conclusion", re.IGNORECASE)
# The first to match a speaker or a step type decides.
_KINDS = [
    (re.compile(words, re.IGNORECASE), kind)
    for words, kind in [
        (r"thought|reasoning|planning|think", Kind.THOUGHT),
        (r"final|answer|conclusion", Kind.ASSISTANT),
        (r"(tool|function|call).?(result|output|response)", Kind.RESULT),
        (r"action|tool|function|call(?!er)|execute", Kind.CALL),
        (r"observation|environment|result|output", Kind.RESULT),
        (r"system|info|metadata", Kind.SYSTEM),
        (r"error|fail|exception", Kind.ERROR),
        (r"user|human|customer|caller", Kind.USER),
        (r"assistant|agent|model|respon|\b(ai|bot|chatbot)\b", Kind.ASSISTANT),
    ]
]
_PLAN = re.compile(
    r"\s*(thought:|i need to|i should|i will|i'll|i think|let me|let's|first,|next,|my plan)", re.I
)
_CALL = re.compile(r"([A-Za-z_][\w.]{0,100})\((.*)\)", re.DOTALL)
_ARGUMENTS = ("params", "parameters", "input", "args", "arguments")
_PARTS = ("thought", "action", "action_type", "observation")
_BOOKKEEPING = {"step_index", "timestamp", "status", "error", "is_error", "duration_ms"}


def read_string(text: str) -> Step:
    if _PLAN.match(text):
        return Step(Kind.THOUGHT, text)
    return _call(text) if _CALL.fullmatch(text.strip()) else Step(Kind.RESULT, text)


def read(element: Mapping[str, Any]) -> list[Step] | None:
    speaker, step_type = as_text(element.get("speaker")), as_text(element.get("step_type"))
    if (speaker or step_type) and ("text" in element or "content" in element):
        text = text_of(first_of(element, ("text", "content")))
        kind = _kind(step_type) or _kind(speaker) or Kind.OTHER
        step = _call(text, speaker) if kind is Kind.CALL else Step(kind, text, speaker)
        if kind is Kind.RESULT:
            step.name = "" if _kind(speaker) else speaker
        step.final = step.final or (
            kind is not Kind.RESULT and bool(_ANSWER.search(f"{speaker} {step_type}"))
        )
        return with_outcome([step], element)
    if any(key in element for key in _PARTS):
        return with_outcome(_read_parts(element), element) or None
    return None


def _read_parts(element: Mapping[str, Any]) -> list[Step]:
    steps = []
    if thought := element.get("thought"):
        steps.append(Step(Kind.THOUGHT, as_text(thought)))
    rest = {
        key: value
        for key, value in element.items()
        if key not in _PARTS and key not in _BOOKKEEPING and value not in (None, "", {})
    }
    action, action_type = element.get("action"), as_text(element.get("action_type"))
    if isinstance(action, Mapping) and (name := as_text(first_of(action, ("tool", "name")))):
        others = {key: value for key, value in action.items() if key not in ("tool", "name")}
        only_arguments = len(others) == 1 and next(iter(others)) in _ARGUMENTS
        arguments = next(iter(others.values())) if only_arguments else others
        steps.append(_named_call(name, as_text(arguments)))
    elif action:
        steps.append(_call(as_text(action), action_type))
    elif action_type:
        steps.append(_named_call(action_type, as_text(rest or None)))
        rest = {}
    if element.get("observation") not in (None, ""):
        steps.append(Step(Kind.RESULT, text_of(element["observation"])))
    return [*steps, Step(Kind.OTHER, as_text(rest))] if rest else steps


def _kind(words: str) -> Kind | None:
    return next((kind for pattern, kind in _KINDS if pattern.search(words)), None)


def _call(text: str, name: str = "") -> Step:
    written = _CALL.fullmatch(text.strip())
    return _named_call(written[1], written[2]) if written else Step(Kind.CALL, text, name)


def _named_call(name: str, arguments: str) -> Step:
    return Step(Kind.CALL, arguments, name, final=bool(_ANSWER.search(name)))
