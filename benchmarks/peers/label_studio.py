"""Label Studio Community under uWSGI, with its own database in the same PostgreSQL and no outside calls."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg
from django.conf import settings

from benchmarks.client import Client
from benchmarks.harness import answers_at, free_port, memory_of, wait_until
from benchmarks.peers import PASSWORD, Action, Product, installed, keep_cookies, row, sending, server
from tenancy.sql import fetch

REQUIREMENTS = ("label-studio==1.23.2", "pyuwsgi")
PROCESSES = 4
IMPORTED_AT_ONCE = 2000
FORM = """<View><Text name="text" value="$text"/>
<Paragraphs name="messages" value="$messages" nameKey="role" textKey="content"/>
<Choices name="outcome" toName="text"><Choice value="success"/><Choice value="failure"/></Choices></View>"""
ANSWER = [{"from_name": "outcome", "to_name": "text", "type": "choices", "value": {"choices": ["success"]}}]
QUIET = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
}


@contextmanager
def running(environments: Path, folder: Path, items: int) -> Iterator[Product]:
    programs, port = installed(environments / "label-studio", *REQUIREMENTS), free_port()
    [package] = programs.parent.glob("lib/*/site-packages/label_studio")
    folder.mkdir()
    database = settings.DATABASES["default"]
    environment = QUIET | {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(package),
        "DJANGO_SETTINGS_MODULE": "core.settings.label_studio",
        "DJANGO_DB": "default",
        "BASE_DATA_DIR": str(folder),
        "POSTGRE_HOST": database["HOST"],
        "POSTGRE_USER": database["USER"],
        "POSTGRE_NAME": "label_studio",
    }
    if not fetch("SELECT 1 FROM pg_database WHERE datname = 'label_studio_empty'"):
        fetch("CREATE DATABASE label_studio_empty")
        migrate = [programs / "python", package / "manage.py", "migrate"]
        subprocess.run(
            migrate, env=environment | {"POSTGRE_NAME": "label_studio_empty"}, check=True, capture_output=True
        )
    fetch("DROP DATABASE IF EXISTS label_studio WITH (FORCE)")
    fetch("CREATE DATABASE label_studio TEMPLATE label_studio_empty")
    options = [f"--http-socket=127.0.0.1:{port}", "--master", f"--processes={PROCESSES}", "--lazy-apps"]
    options += ["--module=core.wsgi:application", "--disable-logging", "--add-header=Connection: close"]
    with server([programs / "uwsgi", *options], folder, environment) as process:
        wait_until(lambda: answers_at(port, "/health/"), "Label Studio to start", 600)
        owner = _sign_up(port, "owner")
        project = owner.post("/api/projects/", {"title": "Benchmark", "label_config": FORM}).json()["id"]
        importing = f"/api/projects/{project}/import"
        for first in range(0, items, IMPORTED_AT_ONCE):
            owner.post(
                importing, [{"data": row(n)} for n in range(first, min(items, first + IMPORTED_AT_ONCE))]
            )
        with psycopg.connect(settings.DATABASE_URL, dbname="label_studio", autocommit=True) as its_own:
            its_own.execute("VACUUM ANALYZE")

        def sender(size: int) -> Action:
            return sending(owner.copy(), importing, [{"data": row(n)} for n in range(size)])

        yield Product(
            "Label Studio",
            None,
            partial(memory_of, process),
            partial(_annotator, port, project),
            partial(sender, 1),
            partial(sender, 100),
        )


def _sign_up(port: int, name: str) -> Client:
    client = Client(port, {})
    token = keep_cookies(client, client.get("/user/signup/"))["csrftoken"]
    form = {"email": f"{name}@example.com", "password": PASSWORD, "csrfmiddlewaretoken": token}
    client.headers["X-CSRFToken"] = keep_cookies(
        client, client.post("/user/signup/", form=form, check=False)
    )["csrftoken"]
    return client


def _annotator(port: int, project: int, name: str) -> Action:
    client = _sign_up(port, name)

    def following() -> int:
        by_priority = {"ordering": ["-tasks:data.priority"]}
        return client.post(f"/api/dm/actions?id=next_task&project={project}", by_priority).json()["id"]

    shown = [following()]

    def label() -> None:
        client.post(f"/api/tasks/{shown[-1]}/annotations", {"result": ANSWER})
        shown.append(following())

    return label
