"""The items of OpenAI's Responses API, apart from messages, which have a role like any other."""

from collections.abc import Mapping
from typing import Any

from annotation.traces.parts import text_of
from annotation.traces.steps import Kind, Step, as_text, first_of, with_outcome

_ENVELOPE = {"type", "id", "call_id", "status", "name", "error", "duration_ms"}
_OUTPUTS = ("output", "outputs", "results", "result")


def read(item: Mapping[str, Any]) -> list[Step] | None:
    kind = as_text(item.get("type"))
    call_id = as_text(first_of(item, ("call_id", "id")))
    if kind == "reasoning":
        texts = [text_of(item[key]) for key in ("summary", "content", "text", "reasoning") if item.get(key)]
        return [Step(Kind.THOUGHT, "\n\n".join(texts) or "[not disclosed by the provider]")]
    if kind.endswith("_call_output"):
        return with_outcome([Step(Kind.RESULT, text_of(item.get("output")), call_id=call_id)], item)
    if not kind.endswith("_call"):
        return None
    name = as_text(item.get("name")) or kind.removesuffix("_call")
    # Built-in tools each have keys of their own, and carry their result in the same item.
    rest = {key: value for key, value in item.items() if key not in _ENVELOPE and key not in _OUTPUTS}
    arguments = first_of(item, ("arguments", "input"))
    steps = [Step(Kind.CALL, as_text(rest if arguments is None else arguments), name, call_id)]
    if (output := first_of(item, _OUTPUTS)) is not None:
        steps.append(Step(Kind.RESULT, text_of(output), name, call_id))
    return with_outcome(steps, item)
