"""Anthropic's content blocks for thinking and tool use."""

from collections.abc import Mapping
from typing import Any

from annotation.traces.parts import text_of
from annotation.traces.steps import Kind, Step, as_text, first_of, with_outcome


def read(block: Mapping[str, Any]) -> list[Step] | None:
    kind = as_text(block.get("type"))
    if kind == "thinking":
        return [Step(Kind.THOUGHT, as_text(first_of(block, ("thinking", "text", "content"))))]
    if kind == "redacted_thinking":
        return [Step(Kind.THOUGHT, "[redacted by the provider]")]
    # Server and MCP tools put a prefix on the type, as in `web_search_tool_result`.
    if kind.endswith("tool_use"):
        name, call_id = as_text(block.get("name")), as_text(block.get("id"))
        return [Step(Kind.CALL, as_text(block.get("input")), name, call_id)]
    if kind.endswith("tool_result") and ("tool_use_id" in block or "content" in block):
        result = Step(Kind.RESULT, text_of(block.get("content")), call_id=as_text(block.get("tool_use_id")))
        return with_outcome([result], block)
    return None
