"""Calls to one Langfuse project, and what its refusals mean."""

import asyncio
import base64
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from annotation.traces import as_text
from ingestion.decoding import decode_json
from ingestion.langfuse.settings import LangfuseSettings
from ingestion.limits import MAX_BODY_BYTES
from tenancy.errors import Refused
from tenancy.models import Organisation

if TYPE_CHECKING:
    from tenancy import outbound

T = TypeVar("T")

_LONGEST_QUOTE = 200
_LONGEST_WAIT = 3600


class LangfuseError(Refused):
    """Langfuse gave no usable answer. It may later."""

    code = "langfuse_failed"


class KeysRefused(LangfuseError):
    pass


class RouteMissing(LangfuseError):
    pass


class BadRequest(LangfuseError):
    pass


class TooHeavy(LangfuseError):
    """A smaller query may succeed."""


class RateLimited(LangfuseError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Langfuse's rate limit was reached. It asked for a pause of {seconds:g} s.")
        self.seconds = seconds


class Langfuse:
    def __init__(
        self,
        client: "outbound.Client",
        run: Callable[[Coroutine[Any, Any, Any]], Any],
        url: str,
        credentials: str,
        timeout: float,
    ) -> None:
        self._timeout = timeout
        self._client, self.run, self._url = client, run, f"{url}/api/public"
        self._headers = {"Authorization": f"Basic {base64.b64encode(credentials.encode()).decode()}"}
        self.requests = 0

    def call(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, body: Any = None
    ) -> dict[str, Any]:
        return self.run(self.send(method, path, params, body))

    async def send(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, body: Any = None
    ) -> dict[str, Any]:
        from tenancy import outbound

        self.requests += 1
        try:
            reply = await self._client.request(
                method,
                self._url + path,
                headers=self._headers,
                params=params,
                json=body,
                timeout=self._timeout,
                max_bytes=MAX_BODY_BYTES,
            )
        except (outbound.ReplyTooLarge, outbound.TimedOut) as error:
            raise TooHeavy(error.message) from None
        except outbound.OutboundError as error:
            raise LangfuseError(error.message) from None
        try:
            document = decode_json(reply.body or b"{}").value
            problem = "" if isinstance(document, dict) else "It is not a JSON object."
        except Refused as refusal:
            document, problem = None, refusal.message
        if not reply.ok:
            raise _failure(reply, path, "" if problem else as_text(document.get("message")))
        if problem:
            raise LangfuseError(
                f"The reply to {path} could not be read. {problem} Is this Langfuse's address?"
            )
        return document


def _failure(reply: "outbound.Reply", path: str, said: str) -> LangfuseError:
    if reply.status == 429:
        return RateLimited(min(60.0 if reply.retry_after is None else reply.retry_after, _LONGEST_WAIT))
    if reply.status in (401, 403):
        return KeysRefused(
            f"Langfuse refused the keys ({reply.status}). Check them, and the region in the address."
        )
    if 300 <= reply.status < 400:
        return LangfuseError(
            "The address redirects elsewhere. Enter the final one, with https:// if it has it."
        )
    kinds = {
        400: BadRequest,
        404: RouteMissing,
        405: RouteMissing,
        410: RouteMissing,
        413: TooHeavy,
        422: TooHeavy,
    }
    message = f"Langfuse answered {reply.status} to {path[:_LONGEST_QUOTE]}. {said[:_LONGEST_QUOTE]}"
    return kinds.get(reply.status, LangfuseError)(message.strip())


@contextmanager
def connect(
    organisation: Organisation, settings: LangfuseSettings, secret_key: str, timeout: float = 30
) -> Iterator[Langfuse]:
    """Calls run on an event loop in a thread of its own, which keeps its connections between them."""
    from tenancy import outbound

    client, runner = outbound.Client(outbound.allowed_addresses(organisation)), asyncio.Runner()
    with ThreadPoolExecutor(1) as thread:

        def run(calls: Coroutine[Any, Any, T]) -> T:
            return thread.submit(runner.run, calls).result()

        try:
            yield Langfuse(client, run, settings.api_url, f"{settings.public_key}:{secret_key}", timeout)
        finally:
            run(client.__aexit__())
            thread.submit(runner.close).result()
