"""Potato under gunicorn. It keeps its state in memory, so it runs as one process."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.client import Client
from benchmarks.harness import answers_at, free_port, memory_of, wait_until
from benchmarks.peers import (
    INGEST_KEY,
    PASSWORD,
    Action,
    Product,
    installed,
    keep_cookies,
    row,
    sending,
    server,
    write_project,
)

REQUIREMENTS = ("potato-annotation==2.12.1", "openai", "gunicorn")
RELOADS = 5
_SHOWN = re.compile(r'name="instance_id"[^>]*value="([^"]+)"')


@contextmanager
def running(environments: Path, folder: Path, items: int) -> Iterator[Product]:
    gunicorn, port = installed(environments / "potato", *REQUIREMENTS) / "gunicorn", free_port()
    write_project(folder, items)
    options = [f"--bind=127.0.0.1:{port}", "--workers=1", "--threads=8", "--timeout=600", "--keep-alive=600"]
    started = time.monotonic()
    with server([gunicorn, *options, "potato.flask_server:create_app('config.yaml')"], folder) as process:
        wait_until(lambda: answers_at(port, "/health"), "Potato to start", 600)
        errors: list[int] = []
        yield Product(
            "Potato",
            time.monotonic() - started,
            partial(memory_of, process),
            partial(_annotator, port, errors),
            partial(_sender, port),
            queue_page=lambda: partial(
                Client(port, {"X-API-Key": INGEST_KEY}).get, "/admin/triage-queue?format=html"
            ),
            errors=errors,
        )


def _annotator(port: int, errors: list[int], name: str) -> Action:
    client = Client(port, {})
    keep_cookies(client, client.post("/register", form={"email": name, "pass": PASSWORD}, check=False))

    def item_on_page() -> str:
        # With several annotators the page sometimes fails, and a person would reload it.
        for _ in range(RELOADS):
            if (reply := client.get("/annotate", check=False)).status == 200:
                return _SHOWN.findall(reply.text)[0]
            errors.append(reply.status)
        raise RuntimeError("Potato's page keeps failing.")

    shown = [item_on_page()]

    def label() -> None:
        saved = client.post(
            "/updateinstance", {"instance_id": shown[-1], "annotations": {"outcome:success": "success"}}
        )
        assert saved.json()["status"] == "success", saved.text
        moving = {"action": "next_instance", "instance_id": shown[-1]}
        if (
            status := client.post(
                "/annotate", moving, headers={"X-Potato-Navigation": "1"}, check=False
            ).status
        ) >= 400:
            errors.append(status)
        shown.append(item_on_page())
        assert shown[-1] != shown[-2] or status >= 400, "Potato did not move on."

    return label


def _sender(port: int) -> Action:
    return sending(Client(port, {"X-API-Key": INGEST_KEY}), "/api/traces/webhook", row(0))
