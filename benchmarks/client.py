"""A light HTTP client: it shares the machine's cores with the server that it measures."""

import http.client
import select
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urlencode

import msgspec


class UnexpectedStatus(Exception):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return msgspec.json.decode(self.body) if self.body else None

    def lines(self) -> list[Any]:
        return msgspec.json.Decoder().decode_lines(self.body)


class Client:
    """One kept-alive connection, for one thread. A path with no leading slash is relative to `base`."""

    def __init__(self, port: int, headers: dict[str, str], base: str = "/") -> None:
        self.port, self.headers, self.base = port, headers, base
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def copy(self, port: int | None = None) -> "Client":
        return Client(port or self.port, self.headers, self.base)

    def get(self, path: str, **options: Any) -> Reply:
        return self.request("GET", path, **options)

    def post(self, path: str, json: Any = None, **options: Any) -> Reply:
        return self.request("POST", path, json, **options)

    def request(
        self,
        method: str,
        path: str,
        json: Any = None,
        *,
        form: dict[str, Any] | None = None,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        check: bool = True,
    ) -> Reply:
        """Raises on any status but 2xx unless `check` is off, so that no error is timed as a success."""
        content_type = "application/json"
        if form is not None:
            body, content_type = urlencode(form, doseq=True).encode(), "application/x-www-form-urlencoded"
        elif json is not None:
            body = msgspec.json.encode(json)
        path = path if path.startswith("/") else self.base + path
        connection = self._connection
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:  # The server has hung up.
            connection.close()
        try:
            typed = {} if body is None else {"Content-Type": content_type}
            connection.request(method, path, body, typed | self.headers | (headers or {}))
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException):
            connection.close()
            raise
        if check and not 200 <= reply.status < 300:
            raise UnexpectedStatus(f"{method} {path}: {reply.status} {reply.text[:500]}")
        return reply
