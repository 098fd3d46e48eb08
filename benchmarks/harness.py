"""A throwaway Assay with production's settings and durable commits.

with running() as assay, assay.project() as project:
    fill(project, 10_000, labelled=2_000)
    manager = assay.browser(project)
    report("Queue page", measure(lambda: manager.get("/admin/triage-queue")))
"""

import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from django.conf import settings
from django.db import connection
from django.test import Client as DjangoClient
from django.utils.crypto import get_random_string

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from benchmarks.client import Client
from benchmarks.timing import Timings, measure, measure_together, report
from config import database
from jobs.models import Job, Status
from tenancy.access import CURRENT_PROJECT
from tenancy.keys import create_key
from tenancy.members import member_for_user, members_named
from tenancy.models import AllowedAddress, Project, User
from tenancy.projects import ensure_organisation, ensure_project
from tenancy.scopes import project_scope
from tenancy.sections import update_config
from tenancy.sql import fetch

__all__ = ["Assay", "Client", "Timings", "fill", "measure", "measure_together", "report", "running"]

OUTCOME = {
    "annotation_type": "radio",
    "name": "outcome",
    "description": "Did the agent do what was asked?",
    "labels": ["success", "failure"],
}
BATCH = 2000
MANAGE = str(Path(__file__).resolve().parents[1] / "manage.py")
_WORDS = "order refund parcel invoice account address delivery payment status agent customer ticket".split()  # noqa: SIM905
_SENTENCES = [" ".join(random.Random(seed).choices(_WORDS, k=30)) for seed in range(1000)]


def trace(number: int) -> dict[str, Any]:
    """About 2 KB, the same for a given number. One in 20 has an error, and one in 10 a low score."""
    draw = random.Random(number)
    turns = draw.choices(_SENTENCES, k=7)
    return {
        "id": f"trace-{number}",
        "status": "error" if draw.random() < 0.05 else "ok",
        "score": round(draw.uniform(0.445, 1), 3),
        "source": f"service-{number % 7}",
        "messages": [
            {"role": "assistant" if turn % 2 else "user", "content": f"{text} ({number})"}
            for turn, text in enumerate([*turns, "Done."])
        ],
    }


def outcome(number: int) -> dict[str, Any]:
    return {"outcome": "failure" if number % 4 == 0 else "success"}


def fill(
    project: Project,
    items: int,
    *,
    labelled: int = 0,
    start: int = 0,
    row: Callable[[int], dict[str, Any]] = trace,
    answers: Callable[[int], dict[str, Any]] = outcome,
    vacuum: bool = True,
) -> list[int]:
    """Stores rows `start`... as a sender would, labels an even spread of them, and returns their keys."""
    keys: list[int] = []
    for first in range(start, start + items, BATCH):
        rows = [row(number) for number in range(first, min(first + BATCH, start + items))]
        stored = store_items(project, [NewItem(str(data["id"]), data) for data in rows])
        keys += [stored.ids[str(data["id"])] for data in rows]
    if labelled:
        fetch("ANALYZE")
        member = members_named(project.organisation, ["imported-annotator"])["imported-annotator"]
        places = [n * items // labelled for n in range(labelled)]
        for first in range(0, labelled, BATCH):
            batch = places[first : first + BATCH]
            import_labels(project, [NewLabel(keys[at], member.pk, answers(start + at)) for at in batch])
    if vacuum:  # Autovacuum would get to it within a minute, in the middle of the measurement.
        fetch("VACUUM ANALYZE")
    return keys


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)


def wait_for_jobs(seconds: float = 600) -> None:
    """Until the project in scope has no background work running. Raises if any has failed."""
    wait_until(lambda: not Job.objects.filter(status=Status.RUNNING).exists(), "background work", seconds)
    if failed := Job.objects.filter(status=Status.FAILED).first():
        raise RuntimeError(f"{failed} failed: {failed.message}")


def allow_loopback(project: Project, port: int) -> None:
    """Lets the project's organisation call a fake provider on this machine."""
    AllowedAddress.objects.get_or_create(organisation=project.organisation, host="127.0.0.1", port=port)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers_at(port: int, path: str = "/healthz") -> bool:
    try:
        return Client(port, {}).get(path, check=False).status == 200
    except OSError:
        return False


@contextmanager
def command(*arguments: object, **environment: str) -> Iterator[psutil.Popen]:
    """`assay ARGUMENTS` in the background, on the throwaway home, until the block ends."""
    process = psutil.Popen(
        [sys.executable, MANAGE, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
        process.wait()


def memory_of(process: psutil.Process) -> float:
    """The proportional set size, in MB, of a process and all that it started."""
    total = 0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):  # A worker's slot that has just been replaced.
            total += each.memory_full_info().pss
    return total / 1e6


class Assay:
    def __init__(self, port: int, process: psutil.Popen | None) -> None:
        self.port, self.process = port, process

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @contextmanager
    def project(
        self, config: dict[str, Any] | None = None, *, org: str = "bench", slug: str = "traces"
    ) -> Iterator[Project]:
        """A project with these keys of a project file, in scope for the block. The scheme is `OUTCOME`."""
        project = ensure_project(ensure_organisation(org), slug)
        with project_scope(project):
            values = {"annotation_schemes": [OUTCOME], **(config or {})}
            update_config(project, values, actor=None, environ=os.environ)
            yield project

    def api(self, project: Project, role: str = "manager", name: str | None = None) -> Client:
        """A client with a new key. Relative paths are under the project's REST API."""
        with project_scope(project):
            member = members_named(project.organisation, [name])[name] if name else None
            key = create_key(project, role, member=member)[1]
        base = f"/api/v1/orgs/{project.organisation.slug}/projects/{project.slug}/"
        return Client(self.port, {"X-API-Key": key}, base)

    def browser(self, project: Project, role: str = "manager", name: str | None = None) -> Client:
        """A new person, logged in, who asks for pages. Relative paths are under the project's pages."""
        user = User.objects.create_user(name or f"{role}-{get_random_string(6)}")
        with project_scope(project):
            member = member_for_user(project.organisation, user)
            member.role = role
            member.save()
        visitor = DjangoClient()
        visitor.force_login(user)
        session = visitor.session
        session[CURRENT_PROJECT] = [project.organisation.slug, project.slug]
        session.save()
        token = get_random_string(32)
        cookies = f"{settings.SESSION_COOKIE_NAME}={session.session_key}; {settings.CSRF_COOKIE_NAME}={token}"
        headers = {"Cookie": cookies, "X-CSRFToken": token, "Accept": "text/html"}
        return Client(self.port, headers, f"/admin/p/{project.organisation.slug}/{project.slug}/")

    def memory_mb(self) -> float:
        """The proportional set size of web, worker and beat together, with `up` itself."""
        assert self.process is not None
        return memory_of(self.process)

    def memory_by_process(self) -> str:
        """Children are in brackets after their parent."""

        def tree(process: psutil.Process) -> str:
            children = ", ".join(map(tree, process.children()))
            return f"{process.memory_full_info().pss / 1e6:.0f}" + (f" ({children})" if children else "")

        assert self.process is not None
        return tree(self.process)


@contextmanager
def running(*, up: bool = True, **environment: str) -> Iterator[Assay]:
    """The servers and, unless `up` is off, web, worker and beat with these further variables."""
    with settings.EMBEDDED_SERVERS.running(), ExitStack() as stack:
        stack.callback(connection.close)
        database.migrate()
        port, process = free_port(), None
        if up:
            process = stack.enter_context(command("up", "--port", port, **environment))
            wait_until(lambda: answers_at(port) or process.poll() is not None, "Assay to start")
        yield Assay(port, process)
