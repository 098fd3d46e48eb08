"""Requests go to this test's own loopback server only. Other addresses are judged without being dialled."""

import gzip
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tenancy import outbound
from tenancy.outbound import AddressRefused, OutboundError, ReplyTooLarge, TimedOut, allow_address, fetch
from tenancy.projects import ensure_organisation


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path == "/slow":
            self.server.closing.wait()
            return
        status, headers, body = {
            "/moved": (302, {"Location": "/"}, b""),
            "/busy": (429, {"Retry-After": "7"}, b""),
            "/packed": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"0" * 100_000)),
        }.get(self.path, (200, {}, b"hello"))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.closing = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def listener():
    """A port that nothing accepts on, so any connection to it stays in its backlog to be seen."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture
def organisation(db, server):
    organisation = ensure_organisation("acme")
    allow_address(organisation, server.url)
    return organisation


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1"),
        *("224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fd00::1", "ff02::1"),
        *("::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::", "::127.0.0.1"),
    ],
)
def test_private_addresses_are_not_public(address):
    assert not outbound.is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"])
def test_public_addresses_are(address):
    assert outbound.is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "127.1"])
def test_a_refused_address_is_never_connected_to(organisation, listener, host):
    with pytest.raises(OutboundError):
        fetch(organisation, "GET", f"http://{host}:{listener.getsockname()[1]}/", timeout=5)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_an_address_is_allowed_for_one_organisation_only(organisation, server):
    with pytest.raises(AddressRefused, match="private address"):
        fetch(ensure_organisation("other"), "GET", server.url)
    assert server.paths == []
    assert fetch(organisation, "GET", server.url).body == b"hello"


def test_redirects_are_not_followed(organisation, server):
    assert fetch(organisation, "GET", f"{server.url}/moved").status == 302
    assert server.paths == ["/moved"]


def test_the_environments_proxy_is_not_used(organisation, server, listener, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{listener.getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "")
    assert fetch(organisation, "GET", f"{server.url}/busy", timeout=5).retry_after == 7


def test_size_and_time_are_limited(organisation, server):
    with pytest.raises(ReplyTooLarge):
        fetch(organisation, "GET", f"{server.url}/packed", max_bytes=10_000)
    with pytest.raises(TimedOut):
        fetch(organisation, "GET", f"{server.url}/slow", timeout=0.05)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "host.example",
        "ftp://host.example/",
        "http://",
        "http://a:b@host.example",
        "http://host.example:x",
    ],
)
def test_a_malformed_url_is_explained(url):
    with pytest.raises(AddressRefused, match="URL"):
        outbound.address_of(url)
