"""What a span's attributes mean under the GenAI, OpenInference, Langfuse and older conventions."""

from typing import Any

from annotation.traces import as_text
from annotation.traces.steps import first_of
from ingestion.spans.span import FAILED, Span, SpanKind, amount, kind_named, mapping, parsed, present

Attributes = dict[str, Any]
Events = list[tuple[str, Attributes]]

_KIND = (
    "langfuse.observation.type",
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
)
_TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_MODEL = (
    *("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    *("langfuse.observation.model.name", "ai.model.id"),
)
_INPUT = (
    *("langfuse.observation.input", "gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.prompt"),
    *("ai.prompt.messages", "ai.prompt", "ai.toolCall.args", "traceloop.entity.input", "input.value"),
    "langfuse.trace.input",
)
_OUTPUT = (
    *(
        "langfuse.observation.output",
        "gen_ai.output.messages",
        "gen_ai.tool.call.result",
        "gen_ai.completion",
    ),
    *(
        "ai.response.text",
        "ai.response.object",
        "ai.toolCall.result",
        "traceloop.entity.output",
        "output.value",
    ),
    "langfuse.trace.output",
)
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_TRACE = {
    "name": ("langfuse.trace.name",),
    "session_id": ("session.id", "gen_ai.conversation.id", "langfuse.session.id"),
    "user_id": ("user.id", "langfuse.user.id", "enduser.id"),
    "tags": ("langfuse.trace.tags", "tag.tags"),
    "environment": ("langfuse.environment", "deployment.environment.name", "deployment.environment"),
    "release": ("langfuse.release", "service.version"),
    "service": ("service.name",),
}
# Lists and objects that arrive as one attribute for each leaf.
_FLATTENED = (
    *("llm.input_messages.", "llm.output_messages.", "gen_ai.prompt.", "gen_ai.completion."),
    *("retrieval.documents.", "langfuse.trace.metadata."),
)
_DEEPEST_KEY = 12
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def describe(span: Span, attributes: Attributes, events: Events, resource: Attributes) -> None:
    """Fill in a span. Attributes that are understood move to its fields, and the rest stay as they came."""

    def take(keys: tuple[str, ...]) -> Any:
        for key in keys:
            if key in attributes and attributes[key] not in (None, ""):
                return attributes.pop(key)
        return None

    for name, details in events:
        if name.startswith(("gen_ai.client.inference", "gen_ai.content.")):
            attributes |= details
    nested = _unflatten(attributes)
    prompt, reply = _messages_in(events)
    prompt = prompt or _flat_messages(nested.get("llm.input_messages.") or nested.get("gen_ai.prompt."))
    reply = reply or _flat_messages(nested.get("llm.output_messages.") or nested.get("gen_ai.completion."))
    span.input = prompt or parsed(take(_INPUT))
    span.output = reply or nested.get("retrieval.documents.") or parsed(take(_OUTPUT))
    if system := parsed(take(("gen_ai.system_instructions",))):
        asked = span.input if isinstance(span.input, list) else [{"role": "user", "content": span.input}]
        span.input = [{"role": "system", "content": system}, *asked]
    if isinstance(calls := parsed(take(("ai.response.toolCalls",))), list):
        parts = [span.output, *({**mapping(call), "type": "tool-call"} for call in calls)]
        span.output = [{"role": "assistant", "content": list(filter(None, parts))}]

    span.model, span.call_id = as_text(take(_MODEL)), as_text(take(_CALL_ID))
    tool = as_text(take(_TOOL))
    kind = first_of(attributes, _KIND)
    span.kind = kind_named(kind or ("tool" if tool else "llm" if span.model or prompt or reply else ""))
    if span.kind is SpanKind.TOOL:
        span.name = tool or as_text(attributes.get("traceloop.entity.name")) or span.name
    span.root = span.root or bool(take(("langfuse.internal.is_app_root", "langfuse.internal.as_root")))

    usage = mapping(parsed(attributes.get("langfuse.observation.usage_details")))
    costs = mapping(parsed(attributes.get("langfuse.observation.cost_details")))
    span.input_tokens = int(amount(take(_INPUT_TOKENS), usage.get("input"), usage.get("prompt_tokens")))
    span.output_tokens = int(
        amount(take(_OUTPUT_TOKENS), usage.get("output"), usage.get("completion_tokens"))
    )
    span.cost = amount(take(("llm.cost.total", "gen_ai.usage.cost")), costs.get("total"))
    span.error = _error(span.error, attributes, events)

    trace = {name: take(keys) or first_of(resource, keys) for name, keys in _TRACE.items()}
    metadata = nested.get("langfuse.trace.metadata.") or parsed(take(("langfuse.trace.metadata", "metadata")))
    span.trace = present({**trace, "tags": parsed(trace["tags"]), "metadata": metadata})
    others = [{"name": name, **details} for name, details in events if not name.startswith("gen_ai.")]
    span.attributes = attributes | present({"events": others, "resource": resource if span.root else None})


def _error(reported: str, attributes: Attributes, events: Events) -> str:
    if reported and reported != FAILED:
        return reported
    for name, details in reversed(events):
        if name == "exception":
            words = [as_text(details.get(key)) for key in ("exception.type", "exception.message")]
            return ": ".join(filter(None, words)) or FAILED
    if as_text(attributes.get("langfuse.observation.level")).upper() == "ERROR":
        return as_text(attributes.get("langfuse.observation.status_message")) or FAILED
    return as_text(attributes.get("error.type")) or reported


def _unflatten(attributes: Attributes) -> dict[str, Any]:
    """Takes the flattened attributes out, and gives what they spell under each prefix."""
    trees: dict[str, Any] = {}
    for key in [key for key in attributes if key.startswith(_FLATTENED)]:
        prefix = next(prefix for prefix in _FLATTENED if key.startswith(prefix))
        *path, leaf = [prefix, *key.removeprefix(prefix).split(".", _DEEPEST_KEY)]
        if prefix.startswith("gen_ai.") and not [*path, leaf][1].isdecimal():
            continue  # gen_ai.prompt.name is not a message
        node = trees
        for part in path:
            if isinstance(node, dict):
                node = node.setdefault(part, {})
        if isinstance(node, dict) and leaf not in node:
            node[leaf] = attributes.pop(key)
    return {prefix: _with_lists(tree) for prefix, tree in trees.items()}


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(child) for key, child in node.items()}


def _flat_messages(entries: Any) -> Any:
    """OpenInference wraps each message, part and call in an object that names it."""
    if not isinstance(entries, list):
        return entries
    messages = []
    for entry in map(mapping, entries):
        message = {"role": "assistant", "content": None, **mapping(entry.get("message", entry))}
        if isinstance(parts := message.pop("contents", None), list):
            message["content"] = [mapping(part).get("message_content", part) for part in parts]
        if isinstance(calls := message.get("tool_calls"), list):
            message["tool_calls"] = [mapping(call).get("tool_call", call) for call in calls]
        messages.append(message)
    return messages


def _messages_in(events: Events) -> tuple[list[Any], list[Any]]:
    prompt: list[Any] = []
    reply: list[Any] = []
    for name, details in events:
        if name not in _EVENT_ROLES and name != "gen_ai.choice":
            continue
        body = mapping(parsed(details.get("gen_ai.event.content"))) or details
        said = parsed(body.get("message", body))
        said = said if isinstance(said, dict) else {"content": said}
        message = {
            "role": _EVENT_ROLES.get(name, "assistant"),
            "content": said.get("content"),
            **present({"tool_calls": parsed(said.get("tool_calls")), "tool_call_id": said.get("id")}),
        }
        (prompt if name in _EVENT_ROLES else reply).append(message)
    return prompt, reply
