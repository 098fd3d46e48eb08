"""How each provider words its replies and errors. Errors are (status, body) or (status, body, headers)."""


def strict(schema):
    """Strict mode wants every object closed, with all of its properties required."""
    if schema.get("type") == "object":
        closed = schema.get("additionalProperties") is False and schema["required"] == list(
            schema["properties"]
        )
        return closed and all(map(strict, schema["properties"].values()))
    return "items" not in schema or strict(schema["items"])


def openai_error(status, message, code=None, param=None):
    return status, {
        "error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    }


class OpenAI:
    base, path = "/v1", "/chat/completions"
    known = {
        "model",
        "messages",
        "temperature",
        "response_format",
        "max_tokens",
        "max_completion_tokens",
        "store",
    }
    errors = {
        "BAD_KEY": openai_error(401, "Incorrect API key provided.", "invalid_api_key"),
        "NO_QUOTA": openai_error(429, "You exceeded your current quota.", "insufficient_quota"),
        "RATE_LIMIT": (
            *openai_error(429, "Rate limit reached.", "rate_limit_exceeded"),
            {"retry-after-ms": "300"},
        ),
        "OVERLOADED": openai_error(503, "The engine is currently overloaded."),
        "NO_SUCH_MODEL": openai_error(404, "The model does not exist.", "model_not_found"),
        "TOO_LONG": openai_error(
            400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded", "messages"
        ),
    }

    def key_in(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def check(self, body, headers):
        if unknown := body.keys() - self.known:
            return f"Unrecognized request argument supplied: {min(unknown)}"
        if "response_format" in body and not strict(body["response_format"]["json_schema"]["schema"]):
            return "The schema is not strict."
        return None

    def context(self, body, size):
        return size

    def invalid(self, message):
        return openai_error(400, message)

    def rejection(self, name):
        message = f"Unsupported parameter: '{name}' is not supported with this model."
        return openai_error(400, message, "unsupported_parameter", name)

    def _reply(self, message, finish, read, written):
        return {
            "object": "chat.completion",
            "model": "fake",
            "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def completion(self, text, read, written):
        message = {"content": text.text or None, "reasoning": text.thinking or None}
        return self._reply(message, "length" if text.cut_off else "stop", read, written)

    def refusal(self, read):
        return 200, self._reply({"content": None, "refusal": "I cannot help with that."}, "stop", read, 6)


class VLLM(OpenAI):
    known = OpenAI.known | {"chat_template_kwargs"}
    errors = {
        "BAD_KEY": (401, {"error": "Unauthorized"}),
        "OVERLOADED": (500, {"error": {"message": "EngineCore encountered an issue.", "code": 500}}),
        "NO_SUCH_MODEL": (404, {"error": {"message": "The model `x` does not exist.", "code": 404}}),
        "TOO_LONG": openai_error(
            400, "'max_tokens' is too large: 800. This model's maximum context length is 4096 tokens.", 400
        ),
    }

    def completion(self, text, read, written):
        # Without a reasoning parser the thinking is inline, and the template has used up the opening tag.
        content = f"{text.thinking}</think>{text.text}" if text.thinking else text.text
        return self._reply({"content": content}, "length" if text.cut_off else "stop", read, written)

    def refusal(self, read):
        return 200, self._reply({"content": "I cannot help with that."}, "stop", read, 6)


class HuggingFace(VLLM):
    known = OpenAI.known - {"store", "max_completion_tokens"}
    errors = {
        "BAD_KEY": (401, {"error": "Invalid credentials in Authorization header"}),
        "NO_QUOTA": (402, {"error": "You have exceeded your monthly included credits."}),
        "RATE_LIMIT": (429, {"error": "Rate limit reached."}),
        "OVERLOADED": (503, {"error": "Service Unavailable"}),
        "NO_SUCH_MODEL": openai_error(
            400, "The requested model 'x' does not exist.", "model_not_found", "model"
        ),
        "TOO_LONG": (
            422,
            {"error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."},
        ),
    }


def google_error(status, name, message, *details):
    return status, [{"error": {"code": status, "message": message, "status": name, "details": list(details)}}]


def google_quota(quota, *details):
    violation = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]}
    return google_error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.", violation, *details)


class Gemini(OpenAI):
    base = "/v1beta/openai"
    known = OpenAI.known - {"store"}
    errors = {
        "BAD_KEY": google_error(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        "NO_QUOTA": google_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
        "RATE_LIMIT": google_quota(
            "GenerateRequestsPerMinutePerProjectPerModel-FreeTier",
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"},
        ),
        "OVERLOADED": google_error(503, "UNAVAILABLE", "The model is overloaded."),
        "NO_SUCH_MODEL": google_error(404, "NOT_FOUND", "models/x is not found for API version v1main."),
        "TOO_LONG": google_error(
            400, "INVALID_ARGUMENT", "The input token count exceeds the maximum allowed."
        ),
    }

    def invalid(self, message):
        return google_error(400, "INVALID_ARGUMENT", message)

    def rejection(self, name):
        return self.invalid(f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.')

    def refusal(self, read):
        return 200, {
            "model": "fake",
            "choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}],
        }


def router_error(status, message, sent_as=None):
    return sent_as or status, {"error": {"code": status, "message": message}}


class OpenRouter(OpenAI):
    base = "/api/v1"
    known = (OpenAI.known - {"store"}) | {"provider"}
    errors = {
        "BAD_KEY": router_error(401, "No auth credentials found"),
        "NO_QUOTA": router_error(402, "Insufficient credits."),
        "RATE_LIMIT": router_error(429, "Rate limit exceeded"),
        "OVERLOADED": router_error(502, "Provider returned error", sent_as=200),
        "NO_SUCH_MODEL": router_error(400, "x is not a valid model ID"),
        "TOO_LONG": router_error(400, "This endpoint's maximum context length is 4096 tokens."),
    }

    def check(self, body, headers):
        dropping = body.get("provider") != {"require_parameters": True}
        return "Parameters would be dropped silently." if dropping else super().check(body, headers)

    def rejection(self, name):
        return router_error(404, "No endpoints found that can handle the requested parameters.")

    def refusal(self, read):
        return router_error(403, "The model requires moderation. Your input was flagged.")


def anthropic_error(status, kind, message, **more):
    return status, {"type": "error", "error": {"type": kind, "message": message, **more}}


class Anthropic(OpenAI):
    base, path = "", "/v1/messages"
    known = {"model", "messages", "temperature", "max_tokens", "output_config"}
    errors = {
        "BAD_KEY": anthropic_error(401, "authentication_error", "invalid x-api-key"),
        "NO_QUOTA": anthropic_error(
            429,
            "rate_limit_error",
            "Spend limit reached.",
            details={"error_code": "enforced_spend_limit_reached"},
        ),
        "RATE_LIMIT": (
            *anthropic_error(429, "rate_limit_error", "Rate limit exceeded."),
            {"retry-after": "0"},
        ),
        "OVERLOADED": anthropic_error(529, "overloaded_error", "Overloaded"),
        "NO_SUCH_MODEL": anthropic_error(404, "not_found_error", "model: x"),
        "TOO_LONG": anthropic_error(
            400, "invalid_request_error", "prompt is too long: 5000 tokens > 4096 maximum"
        ),
    }

    def key_in(self, headers):
        return headers.get("x-api-key")

    def check(self, body, headers):
        if "anthropic-version" not in headers or "max_tokens" not in body:
            return "anthropic-version and max_tokens are required"
        if "output_config" in body and not strict(body["output_config"]["format"]["schema"]):
            return "The schema is not strict."
        return super().check(body, headers)

    def invalid(self, message):
        return anthropic_error(400, "invalid_request_error", message)

    def rejection(self, name):
        return self.invalid(f"`{name}` is deprecated for this model.")

    def _message(self, blocks, stop, read, written):
        usage = {"input_tokens": read, "output_tokens": written}
        return {
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": stop,
            "usage": usage,
        }

    def completion(self, text, read, written):
        thinking = (
            [{"type": "thinking", "thinking": text.thinking, "signature": "x"}] if text.thinking else []
        )
        blocks = [*thinking, {"type": "text", "text": text.text}]
        return self._message(blocks, "max_tokens" if text.cut_off else "end_turn", read, written)

    def refusal(self, read):
        return 200, self._message([], "refusal", read, 1)


class Ollama(OpenAI):
    base, path = "", "/api/chat"
    known = {"model", "messages", "stream", "format", "think", "truncate", "shift", "options"}
    errors = {
        "BAD_KEY": (401, {"error": "unauthorized"}),
        "OVERLOADED": (503, {"error": "server busy, please try again.  maximum pending requests exceeded"}),
        "NO_SUCH_MODEL": (404, {"error": "model 'x' not found"}),
        "TOO_LONG": (400, {"error": "the input length exceeds the context length"}),
    }

    def check(self, body, headers):
        if any(body.get(name) is not False for name in ("stream", "truncate", "shift")):
            return "The reply would be streamed, or the prompt cut silently."
        return super().check(body, headers)

    def context(self, body, size):
        return min(size, body["options"].get("num_ctx", 4096))

    def invalid(self, message):
        return 400, {"error": message}

    def rejection(self, name):
        return self.invalid(f'"x" does not support {"thinking" if name == "think" else name}')

    def completion(self, text, read, written):
        return {
            "message": {"role": "assistant", "content": text.text, "thinking": text.thinking},
            "done": True,
            "done_reason": "length" if text.cut_off else "stop",
            "prompt_eval_count": read,
            "eval_count": written,
        }

    def refusal(self, read):
        return 200, {
            "message": {"role": "assistant", "content": "I cannot help with that."},
            "done_reason": "stop",
        }


DIALECTS = {
    "openai": OpenAI(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "openrouter": OpenRouter(),
    "huggingface": HuggingFace(),
    "ollama": Ollama(),
    "vllm": VLLM(),
}
