"""Each product that benchmarks/compare.py drives, behind one interface."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import psutil

from benchmarks.client import Client, Reply
from benchmarks.harness import OUTCOME, trace

Action = Callable[[], object]
PASSWORD = "a-password-for-this-benchmark"
INGEST_KEY = "a-key-for-this-benchmark"
_new_numbers = count(10**7)


@dataclass
class Product:
    """What a running product can be asked for. Each call makes a client, and returns its repeated action."""

    name: str
    # None for a product that has no command to load a file.
    load_seconds: float | None
    memory_mb: Callable[[], float]
    # Saves a label and gets the next item by priority.
    annotator: Callable[..., Action]
    sender: Callable[[], Action]
    batch_sender: Callable[[], Action] | None = None
    queue_page: Callable[[], Action] | None = None
    # The statuses of failed replies that were put up with. For Assay, any failure ends the benchmark.
    errors: list[int] = field(default_factory=list)


def row(number: int) -> dict[str, Any]:
    """`priority` is for Label Studio, which has no rules and can only sort by a field."""
    data = trace(number)
    priority = 100 if data["status"] == "error" else 60 if data["score"] < 0.5 else 0
    return data | {"text": f"Request {number}", "priority": priority}


def sending(client: Client, path: str, body: Any) -> Action:
    """Posts `body` with new ids each time. It is encoded once, since the client shares the machine."""
    encoded = msgspec.json.encode(body)
    return lambda: client.post(path, body=encoded.replace(b'"trace-', b'"sent-%d-' % next(_new_numbers)))


def write_project(folder: Path, items: int) -> Path:
    """A project file and its data, which Assay and Potato both load as they are."""
    config = {
        "annotation_task_name": "Benchmark",
        "task_dir": ".",
        "output_annotation_dir": "output",
        "data_files": ["items.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "instance_display": {
            "fields": [{"key": "text", "type": "text"}, {"key": "messages", "type": "eval_trace"}]
        },
        "annotation_schemes": [OUTCOME],
        "assignment_strategy": "priority",
        "max_annotations_per_item": 1,
        "admin_api_key": INGEST_KEY,
        "triage": {"enabled": True},
        "trace_ingestion": {"enabled": True, "api_key": INGEST_KEY},
    }
    folder.mkdir()
    (folder / "items.jsonl").write_bytes(
        b"\n".join(msgspec.json.encode(row(number)) for number in range(items))
    )
    (folder / "config.yaml").write_bytes(msgspec.json.encode(config))
    return folder / "config.yaml"


def installed(folder: Path, *requirements: str) -> Path:
    """The programs of an environment of the peer's own, made on first use."""
    programs = folder / "bin"
    if not (done := folder / "installed.txt").exists() or done.read_text().split() != list(requirements):
        print(f"Installing {requirements[0]} in {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *requirements], check=True)
        done.write_text("\n".join(requirements))
    return programs


@contextmanager
def server(
    arguments: list[Any], folder: Path, environment: dict[str, str] | None = None
) -> Iterator[psutil.Popen]:
    with (folder / "server.log").open("w") as log:
        process = psutil.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


def keep_cookies(client: Client, reply: Reply) -> dict[str, str]:
    jar = SimpleCookie(client.headers.get("Cookie", ""))
    for header in reply.headers.get_all("Set-Cookie", []):
        jar.load(header)
    cookies = {name: morsel.value for name, morsel in jar.items()}
    client.headers["Cookie"] = "; ".join(f"{name}={morsel.coded_value}" for name, morsel in jar.items())
    return cookies
