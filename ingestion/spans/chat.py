"""Finds the messages in what a span took in or gave out, whichever library wrapped them."""

from typing import Any

from annotation.traces import Kind, Step, as_text, is_trace, read_trace
from annotation.traces.steps import first_of
from ingestion.spans.span import mapping, parsed

_LANGCHAIN_ROLES = {"HumanMessage": "user", "AIMessage": "assistant", "ToolMessage": "tool"}
# The keys under which requests and replies hold their messages.
_WRAPPERS = ("messages", "contents", "choices", "generations", "candidates", "message", "output", "input")
# LangChain takes ("human", "Hello") for a message.
_PAIR_ROLES = ("system", "human", "user", "ai", "assistant")
_USUAL_ROLES = ("user", "assistant", "tool", "system")
_SYSTEM = ("system", "system_instruction", "instructions")
_SAYS = ("content", "parts", "tool_calls", "function_call", "refusal")


def steps_of(value: Any, speaker: Kind) -> list[Step]:
    """The steps of a prompt or a reply. One that holds no messages is a single step by `speaker`."""
    if steps := chat_steps(value):
        return steps
    text = plain_text(value)
    return [Step(speaker, text)] if text else []


def chat_steps(value: Any) -> list[Step]:
    messages = _messages(value)
    return [step for step in read_trace(messages) if step.text or step.kind is Kind.CALL]


def plain_text(value: Any) -> str:
    """A value as text, less the wrapping that decorators put round a lone argument or result."""
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"}:
        value = arguments_of(value)
    while isinstance(value, dict | list) and len(value) == 1:
        [inner] = value.values() if isinstance(value, dict) else value
        if not isinstance(inner, str | dict | list):
            break
        value = inner
    return "" if value in ({}, []) else as_text(value)


def arguments_of(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"} and not all(value.values()):
        return value["args"] or value["kwargs"]
    return value


def result_of(value: Any) -> Step:
    """A tool's result, which frameworks often hand over as a ready-made message."""
    steps = chat_steps(value)
    if len(steps) == 1 and steps[0].kind is Kind.RESULT:
        return steps[0]
    if isinstance(value, dict) and value.keys() == {"output"}:
        value = value["output"]
    return read_trace([{"role": "tool", "content": as_text(value)}])[0]


def _messages(value: Any) -> list[Any]:
    if isinstance(value, list):
        if len(value) == 2 and value[0] in _PAIR_ROLES and isinstance(value[1], str):
            return [{"role": value[0], "content": value[1]}]
        found = [_messages(element) for element in value]
        # In a list of messages, an element of an unknown shape is kept, to be shown as JSON.
        kept = (
            inner or [{"role": "Other", "content": as_text(raw)}]
            for inner, raw in zip(found, value, strict=True)
        )
        return [message for inner in kept for message in inner] if any(found) else []
    if not isinstance(value, dict):
        return []
    if "lc" in value and isinstance(value.get("kwargs"), dict):
        return _serialised_by_langchain(value)
    if ("role" in value or "type" in value) and (message := _message(value)):
        return [message]
    for key in (*_WRAPPERS, *(("content",) if "finishReason" in value or "finish_reason" in value else ())):
        if inner := _messages(value.get(key)):
            system = first_of(value, _SYSTEM)
            return [{"role": "system", "content": system}, *inner] if system else inner
    return []


def _serialised_by_langchain(value: dict[str, Any]) -> list[Any]:
    path, fields = value.get("id"), value["kwargs"]
    name = as_text(path[-1] if isinstance(path, list) and path else "").removesuffix("Chunk")
    if not name.endswith("Message"):
        return _messages(fields)
    role = _LANGCHAIN_ROLES.get(name) or name.removesuffix("Message").lower()
    return _messages({"role": role, "content": "", **fields})


def _message(value: dict[str, Any]) -> dict[str, Any] | None:
    if "role" in value and not any(key in value for key in _SAYS):
        return None
    message = dict(value)
    if isinstance(data := value.get("data"), dict) and "content" in data:
        message = {"type": value.get("type"), **data}
    if not message.get("tool_calls") and (calls := mapping(value.get("additional_kwargs")).get("tool_calls")):
        message["tool_calls"] = calls
    for key in ("parts", "content"):
        if isinstance(parts := message.get(key), list):
            message[key] = [_part(part) for part in parts]
            if any(mapping(part).get("type") == "tool_result" for part in message[key]):
                # Only outside a tool's own message is each result read with its id.
                message["role"] = "user" if message.get("role") == "tool" else message.get("role")
    # Every prompt repeats the conversation, so most messages are spared being read twice.
    usual = message.get("role") in _USUAL_ROLES and "content" in message
    return message if usual or is_trace([message]) else None


def _part(part: Any) -> Any:
    """Tool calls and results as OpenTelemetry, Gemini and the Vercel AI SDK spell them."""
    if not isinstance(part, dict):
        return part
    kind = part.get("type")
    call = first_of(part, ("functionCall", "function_call")) or (kind == "tool-call" and part)
    if isinstance(call, dict):
        return {
            "type": "tool_use",
            "id": first_of(call, ("id", "toolCallId")),
            "name": first_of(call, ("name", "toolName")),
            "input": parsed(first_of(call, ("args", "input"))),
        }
    result = first_of(part, ("functionResponse", "function_response"))
    result = result or (kind in ("tool_call_response", "tool-result") and part)
    if isinstance(result, dict):
        return {
            "type": "tool_result",
            "tool_use_id": first_of(result, ("id", "toolCallId")),
            "content": first_of(result, ("response", "result", "output")),
        }
    return part
