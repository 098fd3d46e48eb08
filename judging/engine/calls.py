"""One call to a model. Calling touches no database, so it can run on an event loop."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from judging.connections import ModelSettings
from judging.engine.budget import Usage
from judging.engine.prices import Price
from judging.engine.stake import Stake
from judging.models import Connection
from judging.prompts import BYTES_PER_TOKEN, count_tokens
from judging.providers.base import (
    CallFailed,
    Completion,
    NeedsAttention,
    Outage,
    ParameterRejected,
    Problem,
    Prompt,
    Unanswered,
)
from tenancy.errors import Refused
from tenancy.text import load_json

if TYPE_CHECKING:
    from tenancy.outbound import Client, Reply

MAX_REPLY_BYTES = 4 * 1024 * 1024
_LONGEST_MESSAGE = 300
_MOST_TOKENS = 100_000_000


@dataclass(frozen=True, slots=True)
class Answer:
    completion: Completion
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    seconds: float
    # As sent.
    temperature: float | None

    def add_to(self, usage: Usage) -> None:
        usage.calls += 1
        usage.unpriced_calls += self.cost_usd is None
        usage.input_tokens += self.input_tokens
        usage.output_tokens += self.output_tokens
        usage.cost_usd += self.cost_usd or 0.0


class Caller:
    """Calls one model within an allowance, and learns which parameters it refuses."""

    def __init__(self, model: ModelSettings, connection: Connection, price: Price, stake: Stake) -> None:
        self.model, self.connection = model, connection
        self.price, self.stake = price, stake
        self._url = model.url + model.provider.path
        self._headers = model.provider.headers(connection.api_key)
        self._rejected = set(connection.rejected)
        # Those without which a call then succeeded. An error may name a parameter that is not at fault.
        self.proven_rejected = set(connection.rejected)

    async def call(self, client: "Client", prompt: Prompt) -> Answer:
        """Raises OutOfAllowance or CallFailed."""
        most = self.price.cost(2 * count_tokens(prompt), self.model.max_tokens) or 0.0
        await self.stake.draw(most)
        cost = None
        try:
            answer = await self._answer(client, prompt)
            cost = answer.cost_usd or 0.0
        except Unanswered as error:
            cost = error.cost_usd = most
            raise
        finally:
            self.stake.settle(most, cost)
        return answer

    async def _answer(self, client: "Client", prompt: Prompt) -> Answer:
        while True:
            rejected, started = frozenset(self._rejected), time.monotonic()
            try:
                completion = await self._request(client, prompt, rejected)
                break
            except ParameterRejected as rejection:
                self._rejected.add(rejection.name)
        self.proven_rejected |= rejected
        read = _count(completion.input_tokens, count_tokens(prompt))
        written = _count(completion.output_tokens, len(completion.text) // BYTES_PER_TOKEN)
        temperature = None if "temperature" in rejected else self.model.temperature
        cost = self.price.cost(read, written)
        return Answer(completion, read, written, cost, time.monotonic() - started, temperature)

    async def _request(self, client: "Client", prompt: Prompt, rejected: frozenset[str]) -> Completion:
        from tenancy.outbound import AddressRefused, OutboundError, ReplyTooLarge, TimedOut

        provider = self.model.provider
        try:
            reply = await client.request(
                "POST",
                self._url,
                headers=self._headers,
                json=provider.body(self.model, prompt, rejected),
                timeout=self.connection.timeout,
                max_bytes=MAX_REPLY_BYTES,
            )
        except OutboundError as error:
            kinds: dict[type, type[CallFailed]] = {
                AddressRefused: NeedsAttention,
                ReplyTooLarge: CallFailed,
                TimedOut: Unanswered,
            }
            raise kinds.get(type(error), Outage)(str(error)) from None
        try:
            body = load_json(reply.body)
        except Refused:
            body = None
        if status := provider.error_in(body) if reply.ok else reply.status:
            raise provider.failure(self._problem(status, reply, body), rejected)
        try:
            completion = provider.read(body, self.model)
            if isinstance(completion.text, str):
                return completion
        except (LookupError, TypeError, AttributeError):
            pass
        raise CallFailed(
            f"The reply is not in the form of {provider.title}. Check the provider and base URL."
        )

    def _problem(self, status: int, reply: "Reply", body: Any) -> Problem:
        # Only a JSON error's own message is passed on, and never the key, which some providers repeat.
        said = _message_in(body)
        if self.connection.api_key:
            said = said.replace(self.connection.api_key, "[key]")
        message = f"{self.model.model} answered {status}" + (f": {said[:_LONGEST_MESSAGE]}" if said else ".")
        return Problem(
            status, message, reply.body[:20_000].decode(errors="replace").lower(), reply.retry_after
        )

    def remember_rejections(self) -> None:
        if self.proven_rejected != set(self.connection.rejected):
            Connection.objects.filter(pk=self.connection.pk).update(rejected=sorted(self.proven_rejected))


def _count(reported: Any, guess: int) -> int:
    return reported if isinstance(reported, int) and 0 < reported <= _MOST_TOKENS else guess


def _message_in(body: Any) -> str:
    match body:
        case str():
            return " ".join(body.split())
        case [inner, *_] | {"error": str() | dict() as inner} | {"message": inner} | {"detail": inner}:
            return _message_in(inner)
    return ""
