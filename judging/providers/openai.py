"""OpenAI's Chat Completions, and the providers that speak it."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

from judging.providers.base import (
    CallFailed,
    Completion,
    NeedsAttention,
    Outage,
    ParameterRejected,
    Problem,
    Prompt,
    Provider,
    without,
)

if TYPE_CHECKING:
    from judging.connections import ModelSettings


class Compatible(Provider):
    path = "/chat/completions"
    # The name of the token limit, and the one to use if that is refused.
    limit_names: ClassVar[tuple[str, str]] = ("max_tokens", "max_completion_tokens")
    extras: ClassVar[dict[str, Any]] = {}
    optional = {
        "temperature": r"temperature",
        "response_format": r"response_format|json_schema|structured output|json mode",
        "max_tokens": r"\bmax_tokens\b",
    }

    def normalise(self, url: str) -> str:
        url = url.removesuffix(self.path)
        return url if urlsplit(url).path else f"{url}/v1"

    def body(self, model: "ModelSettings", prompt: Prompt, rejected: Collection[str]) -> dict[str, Any]:
        usual, other = self.limit_names
        parameters = {
            "model": model.model,
            "messages": [{"role": "user", "content": prompt.text}],
            "temperature": model.temperature,
            other if usual in rejected else usual: model.max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": prompt.schema},
            },
            **self.extras,
        }
        return without(parameters, rejected)

    def read(self, reply: Any, model: "ModelSettings") -> Completion:
        usage = reply.get("usage") or {}
        choice = reply["choices"][0]
        # A filtered choice may have no message at all.
        message, finish = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
        if finish == "error":
            raise Outage("The model failed in the middle of its reply.")
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        # Gemini counts thinking in the total only, and bills it as output.
        beyond_input = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0)
        return Completion(
            content,
            refused=bool(message.get("refusal")) or finish.startswith("content_filter"),
            cut_off=finish == "length",
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=max(usage.get("completion_tokens") or 0, beyond_input) if usage else None,
        )


class OpenAI(Compatible):
    title = "OpenAI or compatible"
    default_url = "https://api.openai.com/v1"
    example_model = "gpt-4o-mini"
    limit_names = ("max_completion_tokens", "max_tokens")
    extras = {"store": False}
    optional = {
        "temperature": Compatible.optional["temperature"],
        "response_format": Compatible.optional["response_format"],
        "max_completion_tokens": r"max_completion_tokens",
        "store": r"\bstore\b",
    }


class VLLM(Compatible):
    title = "vLLM"
    default_url = "http://localhost:8000/v1"
    example_model = "Qwen/Qwen3-8B"
    local = True

    def body(self, model: "ModelSettings", prompt: Prompt, rejected: Collection[str]) -> dict[str, Any]:
        thinking = {} if model.think is None else {"chat_template_kwargs": {"enable_thinking": model.think}}
        return super().body(model, prompt, rejected) | thinking


class HuggingFace(Compatible):
    title = "Hugging Face"
    default_url = "https://router.huggingface.co/v1"
    example_model = "meta-llama/Llama-3.3-70B-Instruct"


class Gemini(Compatible):
    title = "Gemini"
    default_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    example_model = "gemini-2.5-flash"
    price_list = "google"

    def normalise(self, url: str) -> str:
        url = url.removesuffix(self.path)
        return (
            f"{url.removesuffix('/v1beta')}/v1beta/openai" if urlsplit(url).path in ("", "/v1beta") else url
        )

    def read(self, reply: Any, model: "ModelSettings") -> Completion:
        if "model" in reply and not reply.get("choices"):  # a blocked prompt has no candidates
            reply = {**reply, "choices": [{"finish_reason": "content_filter"}]}
        return super().read(reply, model)

    def failure(self, problem: Problem, rejected: Collection[str]) -> CallFailed:
        if problem.status == 429 and problem.mentions(r"perday"):
            return NeedsAttention(f"The account's daily quota is spent. {problem.message}")
        if delay := re.search(r'"retrydelay":\s*"(\d+(?:\.\d+)?)s"', problem.text):
            problem = replace(problem, retry_after=float(delay[1]))
        return super().failure(problem, rejected)


class OpenRouter(Compatible):
    title = "OpenRouter"
    default_url = "https://openrouter.ai/api/v1"
    example_model = "openai/gpt-4o-mini"
    price_list = "openrouter"
    # Without this it drops what a model does not support, and says nothing.
    extras = {"provider": {"require_parameters": True}}

    def failure(self, problem: Problem, rejected: Collection[str]) -> CallFailed:
        if problem.status == 404 and problem.mentions(r"requested parameters"):
            # It does not say which, so the less useful goes first.
            for name in ("temperature", "response_format"):
                if name not in rejected:
                    return ParameterRejected(problem.message, name)
        return super().failure(problem, rejected)
