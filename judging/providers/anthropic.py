"""Anthropic's Messages API. Its OpenAI-compatible layer ignores output schemas."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from judging.providers.base import Completion, Prompt, Provider, without

if TYPE_CHECKING:
    from judging.connections import ModelSettings


class Anthropic(Provider):
    title = "Anthropic"
    default_url = "https://api.anthropic.com"
    example_model = "claude-haiku-4-5"
    price_list = "anthropic"
    path = "/v1/messages"
    optional = {"temperature": r"temperature", "output_config": r"output_config|output.format"}

    def headers(self, key: str) -> dict[str, str]:
        # Later versions of the API take no temperature for any model.
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def body(self, model: "ModelSettings", prompt: Prompt, rejected: Collection[str]) -> dict[str, Any]:
        parameters = {
            "model": model.model,
            "messages": [{"role": "user", "content": prompt.text}],
            "temperature": model.temperature,
            "max_tokens": model.max_tokens,
            "output_config": {"format": {"type": "json_schema", "schema": prompt.schema}},
        }
        return without(parameters, rejected)

    def read(self, reply: Any, model: "ModelSettings") -> Completion:
        usage, stop = reply.get("usage") or {}, reply.get("stop_reason")
        return Completion(
            "".join(block["text"] for block in reply["content"] if block["type"] == "text"),
            refused=stop in ("refusal", "schema_enforcement_failed"),
            cut_off=stop in ("max_tokens", "model_context_window_exceeded"),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
        )
