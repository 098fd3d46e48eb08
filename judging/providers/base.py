"""What every provider knows: how to ask, how to read an answer, and what its errors mean."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from judging.connections import ModelSettings


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    refused: bool = False
    cut_off: bool = False
    # None when the provider does not say.
    input_tokens: int | None = None
    output_tokens: int | None = None


class CallFailed(Exception):
    """No answer came. Trying again may help."""


class Outage(CallFailed):
    """The provider is down, overloaded or out of reach. That passes with no one's help."""


class Unanswered(Outage):
    """The call timed out, and may be billed all the same."""

    # The most that it can have cost.
    cost_usd = 0.0


class RateLimited(Outage):
    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds


class NeedsAttention(CallFailed):
    """No call can succeed until someone mends the key, the account or the settings."""


class TooLong(CallFailed):
    """The prompt does not fit the model's context."""


class Filtered(CallFailed):
    """The provider's moderation turned the prompt away."""


class ParameterRejected(CallFailed):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


@dataclass(frozen=True, slots=True)
class Problem:
    """An error reply. `text` is all of it, in lower case, since providers put their codes in many places."""

    status: int
    message: str
    text: str
    retry_after: float | None

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.text) is not None


_TOO_LONG = (
    r"context[ _](length|window|size)|maximum (model|context) length|(prompt|input) is too long"
    r"|input token count|too many tokens|reduce the length|`inputs` tokens"
)
# Besides 429 and the server's errors, these are what OpenAI's and Anthropic's own clients retry.
_PASSING = (408, 409)
_SPENT = r"insufficient_quota|credit.balance|billing_hard_limit|spend_limit_(exceeded|reached)"
_BAD_KEY = r"api.key.(not.valid|invalid|expired)|valid api key"
_NO_SUCH_MODEL = r"model_not_(found|supported)|not a valid model"
_FILTERED = r"content_filter|content_policy|invalid_prompt|input was flagged"


class Provider:
    title: ClassVar[str]
    default_url: ClassVar[str]
    example_model: ClassVar[str]
    # It runs on the user's own machines, so calls cost nothing.
    local: ClassVar[bool] = False
    # Its name in the price list. Without one the model's name alone is looked up.
    price_list: ClassVar[str | None] = None
    concurrency: ClassVar[int] = 8
    # Assumed when the settings give none. Without one, an item is shortened only once it has been refused.
    context_tokens: ClassVar[int | None] = None
    path: ClassVar[str]
    # Parameters that can be done without, and how an error names each.
    optional: ClassVar[dict[str, str]]

    def normalise(self, url: str) -> str:
        """The base URL, from the forms in which people paste it."""
        return url.removesuffix(self.path).removesuffix("/v1")

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def body(self, model: "ModelSettings", prompt: Prompt, rejected: Collection[str]) -> dict[str, Any]:
        raise NotImplementedError

    def read(self, reply: Any, model: "ModelSettings") -> Completion:
        """May raise LookupError, TypeError or AttributeError when the reply has another shape."""
        raise NotImplementedError

    def error_in(self, reply: Any) -> int | None:
        """The status of an error that came with HTTP 200."""
        error = reply.get("error") if isinstance(reply, dict) else None
        if not error:
            return None
        code = error.get("code") if isinstance(error, dict) else None
        return code if isinstance(code, int) and code >= 400 else 502

    def failure(self, problem: Problem, rejected: Collection[str]) -> CallFailed:
        status, said = problem.status, problem.message
        invalid = status in (400, 413, 422)
        if status == 402 or (status in (400, 403, 429) and problem.mentions(_SPENT)):
            return NeedsAttention(f"The account's quota or credit is spent. {said}")
        if status == 413 or (status in (400, 422, 500) and problem.mentions(_TOO_LONG)):
            return TooLong(said)
        if status == 429 and problem.mentions("request too large"):  # more than a whole minute's tokens
            return TooLong(said)
        if status == 429:
            return RateLimited(f"The provider is limiting the rate of calls. {said}", problem.retry_after)
        if status in (400, 403) and problem.mentions(_FILTERED):
            return Filtered(said)
        if status in (401, 403) or (invalid and problem.mentions(_BAD_KEY)):
            return NeedsAttention(f"The API key is missing or was refused. {said}")
        for name, pattern in self.optional.items():
            if invalid and name not in rejected and problem.mentions(pattern):
                return ParameterRejected(said, name)
        if status in (404, 405) or (invalid and problem.mentions(_NO_SUCH_MODEL)):
            return NeedsAttention(f"The model or the base URL was not found. {said}")
        if status < 400:
            return NeedsAttention(f"The base URL redirects, and redirects are not followed. {said}")
        return Outage(said) if status >= 500 or status in _PASSING else CallFailed(said)


def without(parameters: dict[str, Any], rejected: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name not in rejected and value is not None}
