"""JSON as senders really write it, made into values that PostgreSQL and strict parsers accept.

Clean input takes one pass of msgspec. Only input that needs repair is parsed again and walked.
"""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

import msgspec

from tenancy.errors import Refused
from tenancy.text import MAX_DEPTH, TOO_DEEP, clean_json

REPLACED_CHARACTER = "A NUL or half of a surrogate pair was replaced by U+FFFD."
DROPPED_NUMBER = "NaN or an infinite number was stored as missing."
_REPAIRS = {"text": REPLACED_CHARACTER, "number": DROPPED_NUMBER}

_decode_strictly = msgspec.json.Decoder().decode
_ESCAPED_NUL = re.compile(rb"\\u0000")


class Decoded(NamedTuple):
    value: Any
    # What was changed, in words for the sender.
    repairs: tuple[str, ...] = ()


def decode_json(raw: bytes) -> Decoded:
    """One JSON value. Integers keep every digit. Refuses what is not JSON or is nested too deeply."""
    try:
        value = _decode_strictly(raw)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return _decode_leniently(raw)
    if raw.count(b"{") + raw.count(b"[") > MAX_DEPTH:
        _check_nesting(value)
    return repair(value) if _ESCAPED_NUL.search(raw) else Decoded(value)


def repair(value: Any) -> Decoded:
    """Make a value storable. For values that did not come through `decode_json`."""
    repairs: Counter[str] = Counter()
    return Decoded(clean_json(value, repairs), tuple(_REPAIRS[kind] for kind in repairs))


def _check_nesting(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise Refused(TOO_DEEP)


def _describe(error: ValueError | RecursionError) -> str:
    match error:
        case RecursionError():
            return TOO_DEEP
        case UnicodeDecodeError():
            return f"It is not {error.encoding.upper()} text: byte {error.start + 1} cannot be read."
        case json.JSONDecodeError():
            place = (
                f"line {error.lineno}, column {error.colno}" if error.lineno > 1 else f"column {error.colno}"
            )
            return f"It is not valid JSON: {error.msg.removesuffix(' at')} at {place}."
    return "It holds a number of more than 4,300 digits."


def _decode_leniently(raw: bytes) -> Decoded:
    """Takes NaN, infinities, lone surrogates, unescaped control characters and byte-order marks."""
    try:
        return repair(json.loads(raw, strict=False))
    except (ValueError, RecursionError) as error:
        raise Refused(_describe(error)) from None
