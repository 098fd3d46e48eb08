"""Items a second through batches, each file format and an upload, and out again through each export."""

import argparse
import csv
import gzip
import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import openpyxl
import pyarrow
from django_scopes import scopes_disabled
from pyarrow import parquet

from annotation.digests import digest_large_projects
from annotation.models import Item
from benchmarks.harness import Assay, Client, command, outcome, report, running, trace, wait_for_jobs
from tenancy.sql import fetch

TARGET = 10_000
TRIAGE = {"triage": {"enabled": True}}
encode_lines = msgspec.json.Encoder().encode_lines

Rows = list[dict[str, Any]]


def as_table(rows: Rows) -> list[list[Any]]:
    cells = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in rows]
    return [list(rows[0]), *cells]


def write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(as_table(rows))


def write_xlsx(path: Path, rows: Rows) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for cells in as_table(rows):
        sheet.append(cells)
    workbook.save(path)


WRITERS: dict[str, Callable[[Path, Rows], object]] = {
    "jsonl": lambda path, rows: path.write_bytes(encode_lines(rows)),
    "jsonl.gz": lambda path, rows: path.write_bytes(gzip.compress(encode_lines(rows), 1)),
    "json": lambda path, rows: path.write_bytes(msgspec.json.encode(rows)),
    "csv": write_csv,
    "parquet": lambda path, rows: parquet.write_table(pyarrow.Table.from_pylist(rows), path),
    "xlsx": write_xlsx,
}


def report_rate(name: str, count: int, started: float, *, target: bool = True) -> None:
    rate = count / (time.perf_counter() - started)
    aim: dict[str, Any] = {"target": f"{TARGET:,}/s", "met": rate >= TARGET} if target else {}
    report(name, f"{rate:,.0f} items/s", **aim)


def settle() -> None:
    """Indexing, vacuuming and writing out the last project would otherwise count against the next."""
    with scopes_disabled():
        digest_large_projects()
        wait_for_jobs()
    fetch("VACUUM ANALYZE")
    fetch("CHECKPOINT")
    os.sync()


def batches(assay: Assay, rows: Rows, size: int, clients: int) -> None:
    with assay.project(TRIAGE, slug=f"batches-{size}-{clients}") as project:
        bodies = [msgspec.json.encode(rows[start : start + size]) for start in range(0, len(rows), size)]

        def send(api: Client, own: list[bytes]) -> int:
            return sum(api.post("items/", body=body).json()["created"] for body in own)

        senders = [assay.api(project) for _ in range(clients)]
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            created = sum(pool.map(send, senders, [bodies[turn::clients] for turn in range(clients)]))
        report_rate(f"POST items/, {size:,} a request, {clients} at a time", created, started)


def by_command(assay: Assay, path: Path) -> None:
    with assay.project(TRIAGE, slug=path.name.replace(".", "-")) as project:
        started = time.perf_counter()
        with command("import_file", path, "--org", "bench", "--project", project.slug) as process:
            process.wait()
        report_rate(f"import_file {path.name}, with start-up", Item.objects.count(), started)


def upload_and_export(assay: Assay, rows: Rows) -> None:
    with assay.project(TRIAGE, slug="upload") as project:
        api, body = assay.api(project), encode_lines(rows)
        started = time.perf_counter()
        upload = api.post("imports/?name=traces.jsonl", body=body).json()
        api.post(f"imports/{upload['id']}/start/", {})
        wait_for_jobs()
        report_rate("Upload, then import by the worker", Item.objects.count(), started)

        labels = [{"item": row["id"], "annotator": "a", "answers": outcome(n)} for n, row in enumerate(rows)]
        started = time.perf_counter()
        report_rate("POST labels/", api.post("labels/", labels[::5]).json()["created"], started, target=False)
        for format in ("jsonl", "csv", "parquet"):
            started = time.perf_counter()
            api.get(f"export/?format={format}")
            report_rate(f"GET export/?format={format}", len(rows), started, target=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=50_000, help="Traces of 2 KB.")
    parser.add_argument("--formats", nargs="*", choices=list(WRITERS), default=list(WRITERS))
    options = parser.parse_args()
    rows = [trace(number) for number in range(options.items)]
    with running() as assay, TemporaryDirectory() as folder:
        for size, clients in ((100, 1), (100, 2), (1000, 1)):
            settle()
            batches(assay, rows, size, clients)
        for suffix in options.formats:
            WRITERS[suffix](path := Path(folder) / f"traces.{suffix}", rows)
            settle()
            by_command(assay, path)
        settle()
        upload_and_export(assay, rows)


if __name__ == "__main__":
    main()
