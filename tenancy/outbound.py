"""The one way out. A tenant chooses the URL, so only public addresses and those the operator allowed answer.

Redirects are not followed, and no proxy, cookie or credential is taken from the environment.
"""

import asyncio
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, Self

import aiohttp
import msgspec
from django_scopes import scope
from yarl import URL

from tenancy.errors import Refused
from tenancy.models import AllowedAddress, Organisation

MAX_REPLY_BYTES = 16 * 1024 * 1024
DEFAULT_TIMEOUT = 30.0

Address = tuple[str, int]

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Public by its number, but Azure serves each machine's own configuration there.
_HOST_AGENT = ip_address("168.63.129.16")


class OutboundError(Refused):
    """No reply came. The message never holds the URL's path or query, which may be a secret."""

    status = 502
    code = "unreachable"


class AddressRefused(OutboundError):
    """The URL is malformed or is not one that the organisation may reach. Trying again cannot help."""

    status = 400
    code = "address_refused"


class ReplyTooLarge(OutboundError):
    code = "reply_too_large"


class TimedOut(OutboundError):
    code = "timed_out"


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    # Names match in any letter case.
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> float | None:
        """Seconds that the server asks us to wait, if it gave a number."""
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            text = self.headers.get(name, "")
            if text.replace(".", "", 1).isdecimal():
                return float(text) * unit
        return None


def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet, looking through IPv6 forms that carry an IPv4 one."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        carried = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if carried is None and ip not in _GLOBAL_UNICAST:
            return False
        ip = carried or ip
    return ip.is_global and not ip.is_multicast and ip != _HOST_AGENT


def address_of(url: str) -> Address:
    """The host and port that a URL names, or a refusal that says what is wrong with it."""
    try:
        parsed = URL(url)
        host, port = parsed.raw_host, parsed.port
    except ValueError:
        raise AddressRefused("That is not a valid URL. Write it like https://example.com/path.") from None
    if parsed.scheme not in ("http", "https") or not host or not port:
        raise AddressRefused("The URL must begin with http:// or https:// and name a host.")
    if parsed.raw_user or parsed.raw_password:
        raise AddressRefused("The URL must not hold a user name or password.")
    return host.lower(), port


def names_private_host(url: str) -> bool:
    """As far as can be told without looking a name up."""
    host, _ = address_of(url)
    try:
        return not is_public(host)
    except ValueError:
        return "." not in host


def allow_address(organisation: Organisation, url: str) -> None:
    """Let the organisation reach a host and port, private or not. Only the operator may cause this."""
    host, port = address_of(url)
    with scope(organisation=organisation):
        AllowedAddress.objects.get_or_create(organisation=organisation, host=host, port=port)


def allowed_addresses(organisation: Organisation) -> frozenset[Address]:
    with scope(organisation=organisation):
        rows = AllowedAddress.objects.filter(organisation=organisation).values_list("host", "port")
        return frozenset((host.lower().strip("[]"), port) for host, port in rows)


class _PrivateAddress(OSError):
    pass


def _public_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    # Sees the very address about to be dialled, be it a literal or a name that was just resolved.
    family, kind, protocol, _, address = target
    if not is_public(str(address[0])):
        raise _PrivateAddress("private address")
    return socket.socket(family, kind, protocol)


class Client:
    """`async with Client(allowed_addresses(organisation)) as client`. It reuses connections."""

    def __init__(self, allowed: Collection[Address]) -> None:
        self._allowed = allowed
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for session in self._sessions.values():
            await session.close()

    def _session(self, *, guarded: bool) -> aiohttp.ClientSession:
        if guarded not in self._sessions:
            self._sessions[guarded] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=_public_socket if guarded else None),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "Assay"},
                trust_env=False,
            )
        return self._sessions[guarded]

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
        json: Any = None,
        body: bytes | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        """The reply, whatever its status. `timeout` covers all of it, `max_bytes` the inflated body."""
        host, port = address_of(url)
        if json is not None:
            body, headers = msgspec.json.encode(json), {"Content-Type": "application/json", **(headers or {})}
        try:
            async with self._session(guarded=(host, port) not in self._allowed).request(
                method,
                url,
                headers=headers,
                params=params,
                data=body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=timeout),
            ) as response:
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > max_bytes:
                        raise ReplyTooLarge(f"{host}:{port} sent more than {max_bytes:,} bytes.")
                return Reply(response.status, response.headers, bytes(content))
        except TimeoutError:
            raise TimedOut(f"{host}:{port} did not answer within {timeout:g} s.") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise _explain(error, f"{host}:{port}") from None


def _explain(error: Exception, where: str) -> OutboundError:
    match error:
        case aiohttp.ClientConnectorError(os_error=_PrivateAddress()):
            return AddressRefused(
                f"{where} is a private address. Whoever runs Assay can allow it for your organisation, "
                "by entering it as superuser or with load_project."
            )
        case aiohttp.ClientConnectorDNSError():
            return OutboundError(f"The name in {where} could not be found. Check its spelling.")
        case aiohttp.ClientSSLError():
            return OutboundError(
                f"{where} failed the TLS check. Check its certificate, or whether it is http://."
            )
        case aiohttp.ClientConnectorError():
            return OutboundError(f"Could not connect to {where}. Check that the server is running.")
        case ValueError():
            return AddressRefused(
                f"The request to {where} has a character that its URL or a header cannot hold."
            )
    return OutboundError(f"{where} broke off the connection or did not speak HTTP.")


def fetch(organisation: Organisation, method: str, url: str, **options: Any) -> Reply:
    """One request from synchronous code. The options are those of `Client.request`."""
    allowed = allowed_addresses(organisation)

    async def send() -> Reply:
        async with Client(allowed) as client:
            return await client.request(method, url, **options)

    return asyncio.run(send())
