"""A request's body as bytes, inflated and within the size limit."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator

from django.http import HttpRequest
from rest_framework.request import Request

from ingestion.limits import MAX_BODY_BYTES, MB, megabytes
from tenancy.errors import Refused, TooLarge

GZIP_MAGIC = b"\x1f\x8b"
_CUT_OFF = "The connection closed before the whole body arrived."


class UnsupportedEncoding(Refused):
    status = 415
    code = "unsupported_encoding"


def _gunzip(sent: bytes, size: int) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(sent)).read(size)


def _inflate(sent: bytes, size: int) -> bytes:
    stream = zlib.decompressobj()
    body = stream.decompress(sent, size)
    if len(body) < size and not stream.eof:
        raise EOFError("it is cut short")
    return body


# Each gives at most `size` bytes, so a small body that inflates to gigabytes costs no more than the limit.
_DECOMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {
    "identity": lambda sent, size: sent,
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _inflate,
}


def body_blocks(request: HttpRequest | Request, limit: int) -> Iterator[bytes]:
    """The body as it was sent, a little at a time."""
    length = request.META.get("CONTENT_LENGTH") or ""
    stated = int(length) if length.isdecimal() else 0
    # Django reads a chunked body, which has no length, as empty. The server knows where it ends.
    chunked = not length and request.META.get("wsgi.input_terminated")
    stream, size = request.META["wsgi.input"] if chunked else request, 0
    try:
        while max(size, stated) <= limit and (block := stream.read(MB)):
            size += len(block)
            yield block
    except OSError:
        raise Refused(_CUT_OFF) from None
    if max(size, stated) > limit:
        raise _too_large(limit)
    if size < stated:
        raise Refused(_CUT_OFF)


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The body is larger than {megabytes(limit)}. Send it in smaller parts.")


def read_body(request: HttpRequest | Request, *, limit: int = MAX_BODY_BYTES) -> bytes:
    """Use this in place of `request.body` and `request.data`. It can be called once."""
    sent = b"".join(body_blocks(request, limit))
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    encoding = encoding or ("gzip" if sent.startswith(GZIP_MAGIC) else "identity")
    if encoding not in _DECOMPRESSORS:
        raise UnsupportedEncoding(
            f"Content-Encoding {encoding!r} is not supported. Use gzip, deflate or none."
        )
    try:
        body = _DECOMPRESSORS[encoding](sent, limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refused(f"The body is not valid {encoding}: {error}.") from None
    if len(body) > limit:
        raise _too_large(limit)
    return body
