"""Making outside text and JSON storable: PostgreSQL refuses NUL, and UTF-8 refuses half a surrogate pair."""

import json
import math
import re
from collections import Counter
from typing import Any

from tenancy.errors import Refused

MAX_BIGINT = 2**63 - 1
MAX_DEPTH = 100
TOO_DEEP = f"The JSON is nested more than {MAX_DEPTH} levels deep."

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean_text(text: str) -> str:
    """Each unstorable character becomes U+FFFD, so that offsets into the text hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def as_bigint(text: str) -> int | None:
    """The whole number that these digits spell, if PostgreSQL could hold it as an id."""
    spelt = text.isascii() and text.isdigit() and len(text) <= len(str(MAX_BIGINT))
    return int(text) if spelt and int(text) <= MAX_BIGINT else None


def clean_json(value: Any, repairs: Counter[str] | None = None, depth: int = 0) -> Any:
    """A copy with its text cleaned and NaN and infinities as null. `repairs` counts "text" and "number"."""
    repairs = Counter() if repairs is None else repairs
    if isinstance(value, str):
        cleaned = clean_text(value)
        if cleaned != value:
            repairs["text"] += 1
        return cleaned
    if isinstance(value, float) and not math.isfinite(value):
        repairs["number"] += 1
        return None
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        raise Refused(TOO_DEEP)
    if isinstance(value, list):
        return [clean_json(child, repairs, depth + 1) for child in value]
    return {clean_json(key, repairs): clean_json(child, repairs, depth + 1) for key, child in value.items()}


def load_json(raw: bytes | str, repairs: Counter[str] | None = None) -> Any:
    """Parse and clean a JSON document, or refuse it with the place of the mistake."""
    try:
        return clean_json(json.loads(raw), repairs)
    except RecursionError:
        raise Refused(TOO_DEEP) from None
    except ValueError as error:
        raise Refused(f"This is not valid JSON: {error}.") from None
