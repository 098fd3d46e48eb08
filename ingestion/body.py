"""A request's body as bytes, inflated and within the size limit."""

import gzip
import io
import zlib
from collections.abc import Callable

from django.http import HttpRequest
from rest_framework.request import Request

from ingestion.limits import MAX_BODY_BYTES, megabytes
from tenancy.errors import Refused, TooLarge

GZIP_MAGIC = b"\x1f\x8b"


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


def read_body(request: HttpRequest | Request, *, limit: int = MAX_BODY_BYTES) -> bytes:
    """Use this in place of `request.body` and `request.data`. It can be called once."""
    too_large = TooLarge(f"The body is larger than {megabytes(limit)}. Send it in smaller parts.")
    length = request.META.get("CONTENT_LENGTH") or ""
    if length.isdecimal() and int(length) > limit:
        raise too_large
    # Django reads a chunked body, which has no length, as empty. The server knows where it ends.
    chunked = not length and request.META.get("wsgi.input_terminated")
    try:
        sent = (request.META["wsgi.input"] if chunked else request).read(limit + 1)
    except OSError:
        raise Refused("The connection closed before the whole body arrived.") from None
    if len(sent) > limit:
        raise too_large
    if length.isdecimal() and len(sent) < int(length):
        raise Refused("The connection closed before the whole body arrived.")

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
        raise too_large
    return body
