"""Pushed traces: singly from 8 clients, in batches, and as OTLP spans, with every commit durable.

`--potato PATH` also measures Potato, from the environment that it is installed in, turn about with Assay.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import msgspec

from annotation.models import Item
from benchmarks.harness import (
    OUTCOME,
    Client,
    Timings,
    answers_at,
    fill,
    free_port,
    measure,
    measure_together,
    report,
    running,
    trace,
    wait_until,
)
from tenancy.sql import fetch

WEBHOOK = "/api/traces/webhook"
CLIENTS = 8
POTATO_KEY = "a-key-for-this-benchmark"
_encode = msgspec.json.encode
_numbers = count(10**7)


def singles(client: Client, times: int) -> Timings:
    def sender(own: Client) -> Callable[[], object]:
        bodies = [_encode(trace(next(_numbers))) for _ in range(times + 2)]
        return lambda: own.post(WEBHOOK, body=bodies.pop())

    return measure_together([sender(client.copy()) for _ in range(CLIENTS)], times)


def batches(client: Client, path: str, body: Callable[[int], Any], size: int, times: int) -> str:
    bodies = [_encode(body(size)) for _ in range(times + 2)]
    timings = measure(lambda: client.post(path, body=bodies.pop()), times)
    return f"{timings.per_second * size:,.0f} traces/s, p50 {timings.p50:,.0f} ms a request"


def plain(size: int) -> list[Any]:
    return [trace(next(_numbers)) for _ in range(size)]


def otlp(size: int) -> dict[str, Any]:
    """Each trace is a root and four model calls, which quote the conversation so far."""
    spans = []
    for _ in range(size):
        messages = trace(number := next(_numbers))["messages"]
        ids = {"traceId": f"{number:032x}"}
        spans.append({**ids, "spanId": "f" * 16, "name": "agent"})
        for turn in range(1, len(messages), 2):
            said = {"gen_ai.input.messages": messages[:turn], "gen_ai.output.messages": [messages[turn]]}
            texts = {key: _encode(value).decode() for key, value in said.items()} | {
                "gen_ai.operation.name": "chat"
            }
            attributes = [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]
            spans.append(
                {**ids, "spanId": f"{turn:016x}", "parentSpanId": "f" * 16, "attributes": attributes}
            )
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


@contextmanager
def potato(environment: Path, items: int) -> Iterator[Client]:
    config = {
        "annotation_task_name": "Benchmark",
        "task_dir": ".",
        "output_annotation_dir": "output",
        "data_files": ["items.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "source"},
        "annotation_schemes": [OUTCOME],
        "triage": {"enabled": True},
        "trace_ingestion": {"enabled": True, "api_key": POTATO_KEY},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_bytes(_encode(config))
        Path(folder, "items.jsonl").write_bytes(b"\n".join(_encode(trace(number)) for number in range(items)))
        port = free_port()
        serve = [environment / "bin/gunicorn", f"--bind=127.0.0.1:{port}", "--workers=1", "--threads=8"]
        application = "potato.flask_server:create_app('config.yaml')"
        quiet = subprocess.DEVNULL
        with subprocess.Popen([*serve, application], cwd=folder, stdout=quiet, stderr=quiet) as server:
            try:
                wait_until(lambda: answers_at(port, "/health"), "Potato to start")
                yield Client(port, {"X-API-Key": POTATO_KEY})
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000, help="in the project beforehand")
    parser.add_argument("--requests", type=int, default=150, help="from each client in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--potato", type=Path, help="a virtual environment with potato-annotation and gunicorn"
    )
    options = parser.parse_args()
    with running() as assay, assay.project({"triage": {"enabled": True}}) as project, ExitStack() as stack:
        assert fetch("SELECT current_setting('fsync'), current_setting('synchronous_commit')") == [
            ("on", "on")
        ]
        fill(project, options.items)
        clients = {"Assay": assay.api(project, "ingest")}
        if options.potato:
            clients["Potato"] = stack.enter_context(potato(options.potato, options.items))
        rounds = [
            {name: singles(c, options.requests) for name, c in clients.items()} for _ in range(options.rounds)
        ]
        for name in clients:
            by_rate = sorted((each[name] for each in rounds), key=lambda timings: timings.per_second)
            report(f"Single traces, {CLIENTS} clients: {name}", by_rate[len(by_rate) // 2])
        if options.potato:
            ratio = median(each["Assay"].per_second / each["Potato"].per_second for each in rounds)
            report("Assay's rate over Potato's", f"{ratio:.2f}x", target="2x", met=ratio >= 2)
        report("Batches of 100", batches(clients["Assay"], WEBHOOK, plain, 100, 30))
        report("Batches of 1,000", batches(clients["Assay"], WEBHOOK, plain, 1000, 8))
        report(
            "OTLP, 100 traces of 5 spans a request", batches(clients["Assay"], "/v1/traces", otlp, 100, 10)
        )
        sent = (
            next(_numbers)
            - 10**7
            - (options.rounds * CLIENTS * (options.requests + 2) if options.potato else 0)
        )
        assert Item.objects.count() == options.items + sent, "A trace was lost or doubled."


if __name__ == "__main__":
    main()
