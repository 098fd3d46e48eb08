from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connection

from annotation.items import FEW, NewItem, item_named, store_items
from ingestion.door import admit
from ingestion.imports.importer import Importer
from ingestion.imports.mapping import FieldMapping
from ingestion.rows import Row
from tenancy.scopes import project_scope
from tenancy.sql import fetch, retried
from tests.config.homes import eventually


def under_a_storage_limit(project, rows):
    project.organisation.max_storage_mb = 100
    admit(project, [NewItem(row["id"], row) for row in rows])


def from_a_file(project, rows):
    Importer(project, FieldMapping()).take([Row(number, row) for number, row in enumerate(rows, 1)])


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("send", [under_a_storage_limit, from_a_file])
def test_a_batch_that_deadlocks_with_another_sender_is_stored(project, send):
    """A small request inserts and then merges, and a large one merges and then inserts."""
    store_items(project, [NewItem("old", {})])
    fetch("SET deadlock_timeout = '200ms'")
    inserted = Event()

    def insert_then_merge():
        store_items(project, [NewItem("new", {"small": True})])
        if not inserted.is_set():
            inserted.set()
            eventually(lambda: fetch("SELECT FROM pg_locks WHERE NOT granted"))
        store_items(project, [NewItem("old", {"small": True})])

    def small_request():
        try:
            with project_scope(project):
                retried(insert_then_merge)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(small_request)
        assert inserted.wait(60)
        send(project, [{"id": name, "large": True} for name in ["old", "new", *map(str, range(FEW))]])
        other.result()
    fetch("RESET deadlock_timeout")
    assert [item_named(name).content.data.keys() >= {"small", "large"} for name in ("old", "new")] == [
        True
    ] * 2
