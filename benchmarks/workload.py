"""Senders, a Langfuse source, annotators and a judge, all at work on one project, and what they were told.

Every answer is a function of the item, so two workloads of one size must end with the same reports.
"""

import http.client
import random
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from benchmarks.client import Client, Reply, UnexpectedStatus
from benchmarks.harness import Assay
from tenancy.models import Project
from tests.fakes.langfuse import Call as LangfuseCall
from tests.fakes.langfuse import FakeLangfuse, Refusal
from tests.fakes.llm import Call as ModelCall
from tests.fakes.llm import FakeModel, Fault

ANNOTATORS = 4
CAP = 2
# Of each round: a batch by REST, one trace by webhook, and one that is polled.
BATCH = 3
RUN = "/admin/api/judge-alignment/run"
PATIENCE_SECONDS = 120


def question(number: int) -> str:
    return f"Where is order {number}?"


def truth(text: str) -> tuple[str, str]:
    """What people say of the item with this question, and what the judge says."""
    number = int(re.findall(r"order (\d+)", text)[0])
    people = "failure" if number % 3 == 0 else "success"
    return people, "failure" if number % 7 == 0 else people


class Providers:
    """Answers for the fake model and Langfuse, of which this share fail, and all while it is `down`."""

    def __init__(self, seed: int, failing: float) -> None:
        self.random, self.failing, self.failures = random.Random(seed), failing, 0
        self.down: set[str] = set()
        self.answered = 0

    def _fails(self, provider: str) -> bool:
        fails = provider in self.down or self.random.random() < self.failing
        self.failures += fails
        return fails

    def judge(self, call: ModelCall) -> str | Fault:
        if self._fails("model"):
            return self.random.choices([Fault.OVERLOADED, Fault.RATE_LIMIT], [9, 1])[0]
        self.answered += 1
        return truth(call.item)[1] if "order" in call.item else "yes"  # Assay's own test call.

    def langfuse(self, call: LangfuseCall) -> None:
        if self._fails("langfuse"):
            if self.random.random() < 0.5:
                raise ConnectionResetError
            raise Refusal(self.random.choice([500, 503]))


class Workload:
    def __init__(self, assay: Assay, project: Project, model: FakeModel, langfuse: FakeLangfuse) -> None:
        self.project, self.model, self.langfuse = project, model, langfuse
        self.manager, self.sender = assay.api(project), assay.api(project, "ingest")
        self.annotators = {
            f"annotator-{n}": assay.api(project, "annotator", f"annotator-{n}") for n in range(ANNOTATORS)
        }
        self.rounds = 0
        self.traces: set[str] = set()
        self.labels: list[tuple[str, str]] = []
        self.repeats = 0
        self.paused: list[str] = []
        self.server_errors: list[str] = []
        self.sending, self.arriving = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(ANNOTATORS + 2)

    def start(self, rounds: int | None = None, pace: float = 0) -> None:
        """Sends that many rounds, or until `sending` is cleared. The rest go on until `arriving` is."""
        self.sending.set()
        self.arriving.set()
        self.sent: Future[None] = self._threads.submit(self._send, rounds, pace)
        self.others = [self._threads.submit(self._label, *each) for each in self.annotators.items()]
        self.others.append(self._threads.submit(self._judge))

    def call(self, client: Client, method: str, path: str, body: Any = None) -> Reply:
        """Repeats the request until it is answered, as a sender or a browser would."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                reply = client.request(method, path, body, check=False)
                if reply.status < 300:
                    return reply
                if reply.status < 500:
                    raise UnexpectedStatus(f"{method} {path}: {reply.status} {reply.text}")
                if reply.status != 503:
                    self.server_errors.append(f"{method} {path}: {reply.status}")
            except (OSError, http.client.HTTPException):
                pass
            self.repeats += 1
            time.sleep(0.2)
        raise TimeoutError(f"{method} {path} had no answer for {PATIENCE_SECONDS} s.")

    def _send(self, rounds: int | None, pace: float) -> None:
        while self.sending.is_set() and self.rounds != rounds:
            first = self.rounds * (BATCH + 2)
            *batch, single, polled = [
                {
                    "id": f"trace-{n}",
                    "input": question(n),
                    "output": "It ships tomorrow.",
                    "score": n % 10 / 10,
                }
                for n in range(first, first + BATCH + 2)
            ]
            self.call(self.sender, "POST", "items/", batch)
            self.call(self.sender, "POST", "/api/traces/webhook", single)
            self.langfuse.add_trace(polled["id"], datetime.now(UTC), input=polled["input"])
            self.traces |= {str(row["id"]) for row in (*batch, single, polled)}
            self.rounds += 1
            time.sleep(pace)

    def _until_all_arrived(self, work: Callable[[], object], rest: float) -> None:
        while self.arriving.is_set():
            work()
            time.sleep(rest)
        work()

    def _label(self, name: str, client: Client) -> None:
        def empty_queue() -> None:
            served = self.call(client, "POST", "queue/next/").json()
            while served:
                item, answers = served["item"]["id"], {"outcome": truth(str(served["item"]))[0]}
                path = f"assignments/{served['assignment']}/submit/"
                served = self.call(client, "POST", path, {"answers": answers}).json()["next"]
                self.labels.append((item, name))

        self._until_all_arrived(empty_queue, 0.3)

    def _judge(self) -> None:
        client = self.manager.copy()
        while self.arriving.is_set():
            time.sleep(0.5)
            if self.labels:
                run = self.call(client, "POST", RUN, {}).json()
                # Asking again would resume it, which is help.
                self.paused += [run["message"]] if run["status"] == "paused" else []
