"""Messages with a role: OpenAI's chat format, and the envelope that most other formats share with it."""

import re
from collections.abc import Mapping
from typing import Any

from annotation.traces import anthropic, openai_responses
from annotation.traces.parts import part_text, text_of
from annotation.traces.steps import Kind, Step, as_text, first_of, unknown, with_outcome

ROLES = {
    "system": Kind.SYSTEM,
    "developer": Kind.SYSTEM,
    "user": Kind.USER,
    "human": Kind.USER,
    "customer": Kind.USER,
    "assistant": Kind.ASSISTANT,
    "ai": Kind.ASSISTANT,
    "agent": Kind.ASSISTANT,
    "bot": Kind.ASSISTANT,
    "gpt": Kind.ASSISTANT,
    "model": Kind.ASSISTANT,
    "tool": Kind.RESULT,
    "function": Kind.RESULT,
    "error": Kind.ERROR,
}
_CONTENT = ("content", "text", "parts", "value", "message")
_BODY = (*_CONTENT, "tool_calls", "function_call", "refusal", "reasoning", "reasoning_content", "error")
_THINKING = re.compile(r"\s*<(think|thinking)>(.*?)</\1>\s*", re.DOTALL)


def read(message: Mapping[str, Any]) -> list[Step] | None:
    # Most messages are a person's or the system's plain words, and every arriving trace's title is one.
    speaker, text = message.get("role"), message.get("content")
    if len(message) == 2 and type(text) is str and speaker in ("user", "system"):
        return [Step(ROLES[speaker], text)]
    role = _role(message)
    if not role or message.keys().isdisjoint(_BODY):
        return None
    kind = ROLES.get(role.casefold(), Kind.OTHER)
    name = as_text(message.get("name")) or (role if kind is Kind.OTHER else "")
    content = first_of(message, _CONTENT)
    if kind is Kind.RESULT:
        call_id = as_text(message.get("tool_call_id"))
        return with_outcome([Step(kind, text_of(content), name, call_id)], message)

    steps = []
    if reasoning := first_of(message, ("reasoning", "reasoning_content", "thinking")):
        steps.append(Step(Kind.THOUGHT, text_of(reasoning)))
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        steps += _read_part(part, kind, name)
    if refusal := message.get("refusal"):
        steps.append(Step(kind, as_text(refusal), name))
    calls = message.get("tool_calls") or message.get("function_call") or []
    steps += [_read_call(call) for call in (calls if isinstance(calls, list) else [calls])]
    return with_outcome(steps, message) or [Step(kind, "", name)]


def _role(message: Mapping[str, Any]) -> str:
    # ShareGPT says `from`, and LangChain `type`.
    role = as_text(first_of(message, ("role", "from")))
    kind = as_text(message.get("type"))
    return role or (kind if kind in ROLES and "content" in message else "")


def _read_part(part: Any, kind: Kind, name: str) -> list[Step]:
    text = part_text(part)
    if text is None:
        block = isinstance(part, Mapping) and (anthropic.read(part) or openai_responses.read(part))
        return block or [Step(kind, as_text(part), name)]
    if kind is Kind.ASSISTANT and (thinking := _THINKING.match(text)):
        rest = text[thinking.end() :]
        return [Step(Kind.THOUGHT, thinking[2].strip()), *([Step(kind, rest, name)] if rest else [])]
    return [Step(kind, text, name)]


def _read_call(call: Any) -> Step:
    if not isinstance(call, Mapping):
        return unknown(call)
    function = first_of(call, ("function", "custom"))
    function = function if isinstance(function, Mapping) else call
    if "name" not in function:
        return Step(Kind.CALL, as_text(call), call_id=as_text(call.get("id")))
    arguments = first_of(function, ("arguments", "args", "input", "parameters"))
    return Step(Kind.CALL, as_text(arguments), as_text(function["name"]), as_text(call.get("id")))
