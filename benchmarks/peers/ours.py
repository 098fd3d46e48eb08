"""Assay, driven as the peers are."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.harness import Assay, command
from benchmarks.peers import Action, Product, new_rows, write_project
from tenancy.models import Project
from tenancy.scopes import unsafe_open_project
from tenancy.sql import fetch

_SHOWN = re.compile(r'name="(item|assignment)" value="(\d+)"')


def annotator(assay: Assay, project: Project, name: str, *, whole_page: bool = True) -> Action:
    """The reply to a label is the next item, drawn. `whole_page` then loads the page afresh as well."""
    client, page = assay.browser(project, "annotator", f"{name}-{project.slug}"), project.url("annotate")
    shown = dict(_SHOWN.findall(client.get(page).text))

    def label() -> None:
        following = dict(_SHOWN.findall(client.post(page, form=shown | {"answer.outcome": "success"}).text))
        assert following["item"] != shown["item"], "Assay did not move on."
        shown.update(following)
        if whole_page:
            client.get(page)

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
            client = assay.api(project, "ingest")
            return lambda: client.post(path, new_rows(size) if size > 1 else new_rows(1)[0])

        yield Product(
            "Assay",
            load_seconds,
            assay.memory_mb,
            partial(annotator, assay, project),
            partial(sender, "/api/traces/webhook", 1),
            partial(sender, "items/", 100),
            lambda: partial(assay.browser(project).get, "/admin/triage-queue"),
        )
