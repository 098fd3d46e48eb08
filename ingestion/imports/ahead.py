"""Reading a file's next batch while PostgreSQL stores the last."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from ingestion.rows import Row, batches

_ROWS_A_TURN = 32


def batches_ahead(rows: Iterator[Row]) -> Iterator[list[Row]]:
    """`rows` is read in another thread, so it must not use the database."""
    awaited = Event()

    def giving_way() -> Iterator[Row]:
        for row in rows:
            yield row
            # Python would let this thread run for 5 ms at a time, while PostgreSQL waited for the other.
            if not row.number % _ROWS_A_TURN and not awaited.is_set():
                time.sleep(1e-6)

    source = batches(giving_way())
    with ThreadPoolExecutor(1) as reader:
        following = reader.submit(next, source, None)
        while True:
            awaited.set()
            if (batch := following.result()) is None:
                return
            awaited.clear()
            following = reader.submit(next, source, None)
            yield batch
