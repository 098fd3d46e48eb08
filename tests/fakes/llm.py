"""A model provider on loopback. It speaks each provider's protocol, errors included, and checks requests.

    with FakeModel(lambda call: "success") as model:
        configure(ai_support=model.ai_support())

The answer is a label, a dictionary to send as the whole JSON reply, a `Text`, or a `Fault`.
"""

import asyncio
import json
import re
import socket
import threading
from dataclasses import dataclass
from enum import Enum, auto

from aiohttp import web

from tests.fakes.dialects import DIALECTS

KEY = "key-for-the-fake-model"
CHARACTERS_PER_TOKEN = 4


class Fault(Enum):
    BAD_KEY = auto()
    NO_QUOTA = auto()
    RATE_LIMIT = auto()
    OVERLOADED = auto()
    NO_SUCH_MODEL = auto()
    TOO_LONG = auto()
    REFUSAL = auto()
    INVALID = auto()


@dataclass
class Text:
    """A reply exactly as the model wrote it."""

    text: str
    cut_off: bool = False
    thinking: str = ""


@dataclass
class Call:
    body: dict
    headers: dict
    # Of the calls that reached the model, from 0.
    number: int

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def item(self):
        """The part of the prompt that is the item being judged."""
        found = re.search(r"<(item-\w+)>\n(.*)\n</\1>", self.prompt, re.DOTALL)
        return found[2] if found else ""


class FakeModel:
    def __init__(
        self,
        answer=lambda call: "success",
        latency=0.0,
        *,
        provider="openai",
        rejects=(),
        context=None,
        port=0,
    ):
        """`rejects` names parameters that the model does not take, and `context` is its size in tokens."""
        self.answer, self.latency, self.provider = answer, latency, provider
        self.rejects, self.context, self.key = set(rejects), context, KEY
        self.dialect = DIALECTS[provider]
        self.calls = []
        self.requests = self.in_flight = self.most_in_flight = 0
        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}{self.dialect.base}"

    def ai_support(self, **options):
        config = {"model": "fake-judge", "base_url": self.url, "api_key": KEY, **options}
        return {"enabled": True, "endpoint_type": self.provider, "ai_config": config}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        if self._runner.sites:
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._socket.close()

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post(self.dialect.base + self.dialect.path, self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=1024).start()

    def stop_listening(self):
        """Connections are cut, and new ones refused, until `listen`."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        # Bound but not listening, so that nothing else gets the port.
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", self.port))

    def listen(self):
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    async def _handle(self, request):
        self.requests += 1
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            body = await request.json()
            status, reply, *headers = await self._reply(Call(body, dict(request.headers), len(self.calls)))
            return web.json_response(reply, status=status, headers=headers[0] if headers else None)
        finally:
            self.in_flight -= 1

    async def _reply(self, call):
        dialect, tokens = self.dialect, len(call.prompt) // CHARACTERS_PER_TOKEN
        if dialect.key_in(call.headers) != self.key:
            return dialect.errors["BAD_KEY"]
        if mistake := dialect.check(call.body, call.headers):
            return dialect.invalid(mistake)
        for name in sorted(self.rejects & call.body.keys()):
            return dialect.rejection(name)
        if tokens > dialect.context(call.body, self.context or 10**9):
            return dialect.errors["TOO_LONG"]
        self.calls.append(call)
        answer = self.answer(call)
        await asyncio.sleep(self.latency)
        if answer is Fault.REFUSAL:
            return dialect.refusal(tokens)
        if answer is Fault.INVALID:
            return dialect.invalid("The request is not valid.")
        if isinstance(answer, Fault):
            return dialect.errors[answer.name]
        if not isinstance(answer, Text | dict):
            answer = {"reasoning": "The fake model says so.", "label": answer, "confidence": 0.9}
        text = answer if isinstance(answer, Text) else Text(json.dumps(answer))
        return 200, dialect.completion(text, tokens, len(text.text) // CHARACTERS_PER_TOKEN + 1)
