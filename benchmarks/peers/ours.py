"""Assay, driven as the peers are."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.harness import Assay, command
from benchmarks.peers import Action, Product, row, sending, write_project
from tenancy.models import Project
from tenancy.scopes import unsafe_open_project
from tenancy.sql import fetch

_SHOWN = re.compile(r'name="(item|assignment)" value="(\d+)"')


def annotator(assay: Assay, project: Project, name: str, *, whole_page: bool = True) -> Action:
    """A label is answered with the whole next page. On a key press a browser asks only for the item."""
    client, page = assay.browser(project, "annotator", f"{name}-{project.slug}"), project.url("annotate")
    shown = dict(_SHOWN.findall(client.get(page).text))

    if not whole_page:
        client.headers["X-Sheet"] = "1"

    def label() -> None:
        following = dict(_SHOWN.findall(client.post(page, form=shown | {"answer.outcome": "success"}).text))
        assert following["item"] != shown["item"], "Assay did not move on."
        shown.update(following)

    return label


@contextmanager
def running(assay: Assay, folder: Path, items: int) -> Iterator[Product]:
    config, slug = write_project(folder, items), f"items-{items}"
    started = time.monotonic()
    with command("load_project", config, "--org", "bench", "--project", slug) as loading:
        assert loading.wait() == 0
    load_seconds = time.monotonic() - started
    fetch("VACUUM ANALYZE")
    with unsafe_open_project(slug=slug) as project:

        def sender(path: str, size: int) -> Action:
            return sending(
                assay.api(project, "ingest"), path, [row(n) for n in range(size)] if size > 1 else row(0)
            )

        yield Product(
            "Assay",
            load_seconds,
            assay.memory_mb,
            partial(annotator, assay, project),
            partial(sender, "/api/traces/webhook", 1),
            partial(sender, "items/", 100),
            lambda: partial(assay.browser(project).get, "/admin/triage-queue"),
        )
