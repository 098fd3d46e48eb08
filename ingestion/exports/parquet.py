"""Parquet, a row group for each batch. Imported on first use, as pyarrow is large."""

import io
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
import pyarrow
from pyarrow import parquet

from ingestion.exports.layouts import Column, Kind
from ingestion.exports.records import Record

_encode = msgspec.json.Encoder().encode
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        parts, self.parts = self.parts, []
        return b"".join(parts)


def write(batches: Iterable[list[Record]], columns: list[Column]) -> Iterator[bytes]:
    schema = pyarrow.schema((name, _type(kind)) for name, kind, _ in columns)
    sink = _Sink()
    with parquet.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        use_dictionary=False,
        # Statistics would keep two payloads of every row group in memory until the end.
        write_statistics=False,
        # Arrow's own allocator keeps what it has once used.
        memory_pool=pyarrow.system_memory_pool(),
        # A page's size is checked after this many values, and a payload may be large.
        write_batch_size=32,
    ) as writer:
        for batch in batches:
            arrays = (_array(kind, list(map(value, batch))) for _, kind, value in columns)
            writer.write_batch(pyarrow.RecordBatch.from_arrays(list(arrays), schema=schema))
            yield sink.drain()
    yield sink.drain()


def _type(kind: Kind) -> Any:
    return pyarrow.timestamp("us", "UTC") if kind is Kind.TIME else pyarrow.type_for_alias(kind)


def _array(kind: Kind, values: list[Any]) -> Any:
    """From buffers, because `pyarrow.array` imports pandas where that is installed, which takes 50 MB."""
    buffers: list[Any] = [_bits([value is not None for value in values])]
    match kind:
        case Kind.TEXT:
            texts = [value.encode() if isinstance(value, str) else _json(value) for value in values]
            buffers += [np.cumsum([0, *map(len, texts)], dtype=np.int32), b"".join(texts)]
        case Kind.FLAG:
            buffers.append(_bits(list(map(bool, values))))
        case Kind.TIME:
            buffers.append(
                np.array([((time or _EPOCH) - _EPOCH) // _MICROSECOND for time in values], np.int64)
            )
        case _:
            buffers.append(np.array([value or 0 for value in values], kind.value))
    return pyarrow.Array.from_buffers(_type(kind), len(values), list(map(pyarrow.py_buffer, buffers)))


def _json(value: Any) -> bytes | msgspec.Raw:
    return b"" if value is None else value if isinstance(value, msgspec.Raw) else _encode(value)


def _bits(flags: list[bool]) -> Any:
    return np.packbits(flags, bitorder="little")
