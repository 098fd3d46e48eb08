"""A row, which is what every reader yields, and the id that it goes by."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from annotation.models import MAX_ID_LENGTH
from ingestion.decoding import decode_json
from ingestion.limits import MAX_ROW_BYTES, MB, ROW_TOO_LARGE
from tenancy.blocks import did_you_mean
from tenancy.errors import Refused

BATCH_ROWS = 2000
BATCH_BYTES = 4 * MB


@dataclass(slots=True)
class Row:
    # From 1, as the sender would count: a line, a spreadsheet's row, or a place in an array.
    number: int
    data: dict[str, Any]
    repairs: tuple[str, ...] = ()
    # Why the row could not be read. Its data is then empty.
    problem: str = ""
    # About how many bytes it takes, so that batches of large rows stay small.
    size: int = 0
    # What was assumed of the whole file. Its first good row carries these.
    file_notes: tuple[str, ...] = ()

    @classmethod
    def bad(cls, number: int, problem: str) -> "Row":
        return cls(number, {}, problem=problem)

    @classmethod
    def from_json(cls, number: int, raw: bytes) -> "Row":
        if len(raw) > MAX_ROW_BYTES:
            return cls.bad(number, ROW_TOO_LARGE)
        try:
            value, repairs = decode_json(raw)
        except Refused as refusal:
            return cls.bad(number, refusal.message)
        if not isinstance(value, dict):
            return cls.bad(number, 'It is not a JSON object, such as {"id": "t1", "text": "Hello"}.')
        return cls(number, value, repairs, size=len(raw))


def is_full(rows: int, size: int) -> bool:
    return rows >= BATCH_ROWS or size >= BATCH_BYTES


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """As many rows at a time as are worth one transaction, and no more than fit in a little memory."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += row.size
        if is_full(len(batch), size):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def as_id(value: Any) -> str:
    """A sender's id as a string: 7, 7.0 and "7" are one item, and "007" is another."""
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= 2**53:
            raise Refused(f"The id {value!r} has lost digits. Write it as text or as a whole number.")
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Refused("The id should be text or a number.")
    text = str(value).strip()
    if not text:
        raise Refused("The id is empty.")
    if len(text) > MAX_ID_LENGTH:
        raise Refused(f"The id is longer than {MAX_ID_LENGTH} characters.")
    return text


def id_of(data: Mapping[str, Any], id_key: str) -> str:
    if (value := data.get(id_key)) is not None:
        return as_id(value)
    if id_key in data:
        raise Refused(f"The id, {id_key!r}, is empty.")
    raise Refused(f"It has no id: the field {id_key!r} is missing.{did_you_mean(id_key, list(data)[:100])}")


def content_id(data: Any) -> str:
    """An id for something sent without one. The same content gets the same id, so a retry adds nothing."""
    return hashlib.blake2b(msgspec.json.encode(data, order="sorted"), digest_size=10).hexdigest()
