"""A large file goes in and comes out again, by command or by upload, while memory is watched."""

import argparse
import http.client
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import psutil

from annotation.models import Item
from benchmarks.harness import Assay, command, report, running, trace, wait_for_jobs
from tenancy.models import Project

LIMIT_MB = 300
MB = 1_000_000


def write_file(path: Path, size: int, trace_kb: int) -> int:
    count = 0
    with path.open("wb") as file:
        while file.tell() < size:
            row = trace(count)
            for more in range(1, trace_kb // 2):
                row["messages"] += trace(count + more)["messages"]
            file.write(msgspec.json.encode(row) + b"\n")
            count += 1
    return count


@dataclass
class Peak:
    bytes: int = 0


@contextmanager
def peak_memory(processes: Callable[[], list[psutil.Process]]) -> Iterator[Peak]:
    """The highest resident memory of any one of the processes."""
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                peak.bytes = max([peak.bytes, *(process.memory_info().rss for process in processes())])
            if done.wait(0.02):
                return

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    yield peak
    done.set()
    watcher.join()


@contextmanager
def watched(name: str, processes: Callable[[], list[psutil.Process]]) -> Iterator[None]:
    started = time.perf_counter()
    with peak_memory(processes) as peak:
        yield
    result = f"{time.perf_counter() - started:,.0f} s, peak {peak.bytes / MB:,.0f} MB"
    report(name, result, target=f"< {LIMIT_MB} MB", met=peak.bytes < LIMIT_MB * MB)


def by_command(assay: Assay, project: Project, path: Path, format: str) -> None:
    for name, arguments in [("import_file", [path]), ("export_project", ["--format", format, "-o", path])]:
        with command(name, *arguments, "--org", "bench", "--project", project.slug) as process:  # noqa: SIM117
            with watched(name, lambda: [process]):
                if process.wait():
                    raise RuntimeError(f"{name} failed.")


def by_upload(assay: Assay, project: Project, path: Path, format: str) -> None:
    assert assay.process is not None
    family, api = assay.process.children(recursive=True), assay.api(project)
    # The harness's client holds whole bodies.
    stream = http.client.HTTPConnection("127.0.0.1", assay.port, blocksize=MB)
    with watched("Upload, then import by the worker", lambda: family), path.open("rb") as file:
        headers = api.headers | {"Content-Length": str(path.stat().st_size)}
        stream.request("POST", f"{api.base}imports/?name={path.name}", file, headers)
        api.post(f"imports/{msgspec.json.decode(stream.getresponse().read())['id']}/start/", {})
        wait_for_jobs(3600)
    stream.close()
    with watched("GET export/", lambda: family), path.open("wb") as file:
        stream.request("GET", f"{api.base}export/?format={format}", headers=api.headers)
        response = stream.getresponse()
        while block := response.read(MB):
            file.write(block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000)
    parser.add_argument("--trace-kb", type=int, default=20)
    parser.add_argument(
        "--format", choices=["jsonl", "csv", "parquet"], default="jsonl", help="Of the export."
    )
    parser.add_argument("--upload", action="store_true", help="Through web and worker, not the commands.")
    options = parser.parse_args()
    with (
        running(up=options.upload) as assay,
        assay.project({"triage": {"enabled": True}}) as project,
        TemporaryDirectory() as folder,
    ):
        count = write_file(path := Path(folder) / "traces.jsonl", options.megabytes * MB, options.trace_kb)
        report("File", f"{count:,} traces, {path.stat().st_size / MB:,.0f} MB")
        (by_upload if options.upload else by_command)(assay, project, path, options.format)
        report("Stored and exported", f"{Item.objects.count():,} items, {path.stat().st_size / MB:,.0f} MB")


if __name__ == "__main__":
    main()
