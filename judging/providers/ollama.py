"""Ollama's own chat API. Its OpenAI-compatible one cannot set the context size."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from judging.providers.base import Completion, Prompt, Provider, TooLong, without

if TYPE_CHECKING:
    from judging.connections import ModelSettings


class Ollama(Provider):
    title = "Ollama"
    default_url = "http://localhost:11434"
    example_model = "qwen3:8b"
    local = True
    # It answers one request at a time unless told otherwise; a second keeps it busy.
    concurrency = 2
    context_tokens = 16_384
    path = "/api/chat"
    optional = {"think": r"\bthink", "format": r"\bformat\b|structured output"}

    def body(self, model: "ModelSettings", prompt: Prompt, rejected: Collection[str]) -> dict[str, Any]:
        parameters = {
            "model": model.model,
            "messages": [{"role": "user", "content": prompt.text}],
            "stream": False,
            "format": prompt.schema,
            "think": model.think,
            # Otherwise it cuts the start of a long prompt, where the rubric is, and answers as if whole.
            "truncate": False,
            "shift": False,
            "options": {
                "temperature": model.temperature,
                "num_predict": model.max_tokens,
                "num_ctx": model.context,
            },
        }
        return without(parameters, rejected)

    def read(self, reply: Any, model: "ModelSettings") -> Completion:
        read = reply.get("prompt_eval_count")
        # Older servers ignore `truncate`. A prompt that fills the context has been cut to do so.
        if read and model.context and read >= model.context - 1:
            raise TooLong("Ollama cut the prompt to fit its context.")
        return Completion(
            reply["message"]["content"],
            cut_off=reply.get("done_reason") == "length",
            input_tokens=read,
            output_tokens=reply.get("eval_count"),
        )
