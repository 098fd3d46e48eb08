"""Parquet. Nested columns become lists and objects, and times become ISO 8601 text."""

import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from ingestion.decoding import DROPPED_NUMBER
from ingestion.limits import MAX_COLUMNS, MB
from ingestion.readers.options import ReadOptions
from ingestion.rows import BATCH_BYTES, Row
from tenancy.errors import Refused

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def read(source: BinaryIO, options: ReadOptions) -> Iterator[Row]:
    import pyarrow

    try:
        for number, record in enumerate(_records(source, options), 1):
            row = Row.from_json(number, _encode(record))
            if any(type(value) is float and not math.isfinite(value) for value in record.values()):
                row.repairs += (DROPPED_NUMBER,)
            yield row
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise Refused(f"It is not a Parquet file, or it is damaged: {error}") from None


def _records(source: BinaryIO, options: ReadOptions) -> Iterator[dict[str, Any]]:
    from pyarrow import parquet

    # With a buffer size, pages are read as they are needed and not a whole row group at once.
    file = parquet.ParquetFile(source, buffer_size=MB, pre_buffer=False)
    names = options.respell(file.schema_arrow.names)
    if len(names) > MAX_COLUMNS:
        raise Refused(f"The table has more than {MAX_COLUMNS:,} columns.")
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(batch_size=1, row_groups=[group], use_threads=False):
            # The file states only encoded sizes, so the size of its rows is learnt by reading them.
            fitting = BATCH_BYTES * batch.num_rows // max(batch.nbytes, 1)
            file.reader.set_batch_size(max(1, min(128, 2 * batch.num_rows, fitting)))
            for values in zip(*map(_values, batch.columns), strict=True):
                yield dict(zip(names, values, strict=True))


def _values(column: Any) -> list[Any]:
    # The option makes every value many times slower to convert, so it is only for a column that has maps.
    return _plain(column).to_pylist(maps_as_pydicts="lossy" if "map<" in str(column.type) else None)


def _plain(column: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_float32(column.type):
        # By way of text, or 0.3 would become 0.30000001192092896.
        return column.cast(pyarrow.string()).cast(pyarrow.float64())
    if pyarrow.types.is_timestamp(column.type):
        return column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    return column
