"""Pushed traces: singly from 8 clients, in batches, and as OTLP spans, with every commit durable."""

import argparse
from collections.abc import Callable
from itertools import count
from typing import Any

import msgspec

from annotation.models import Item
from benchmarks.harness import (
    Client,
    Timings,
    fill,
    measure,
    measure_together,
    report,
    running,
    trace,
)
from tenancy.sql import fetch

WEBHOOK = "/api/traces/webhook"
CLIENTS = 8
_encode = msgspec.json.encode
_numbers = count(10**7)


def singles(clients: list[Client], times: int) -> Timings:
    def sender(own: Client) -> Callable[[], object]:
        bodies = [_encode(trace(next(_numbers))) for _ in range(times + 2)]
        return lambda: own.post(WEBHOOK, body=bodies.pop())

    return measure_together([sender(client) for client in clients], times)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000, help="in the project beforehand")
    parser.add_argument("--requests", type=int, default=300, help="from each client")
    options = parser.parse_args()
    with running() as assay, assay.project({"triage": {"enabled": True}}) as project:
        durability = fetch("SELECT current_setting('fsync'), current_setting('synchronous_commit')")
        assert durability == [("on", "on")]
        fill(project, options.items)
        client = assay.api(project, "ingest")
        for keys, clients in {
            "one key": [client.copy() for _ in range(CLIENTS)],
            "a key each": [assay.api(project, "ingest") for _ in range(CLIENTS)],
        }.items():
            report(f"Single traces, {CLIENTS} clients, {keys}", singles(clients, options.requests))
        report("Single traces, one client", singles([client], options.requests))
        report("Batches of 100", batches(client, WEBHOOK, plain, 100, 30))
        report("Batches of 1,000", batches(client, WEBHOOK, plain, 1000, 8))
        report("OTLP, 100 traces of 5 spans a request", batches(client, "/v1/traces", otlp, 100, 10))
        assert Item.objects.count() == options.items + next(_numbers) - 10**7, "A trace was lost or doubled."


if __name__ == "__main__":
    main()
