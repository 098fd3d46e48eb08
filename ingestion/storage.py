"""An organisation's storage limit. It counts payloads as PostgreSQL stores them, earlier revisions included."""

from collections.abc import Iterable

from ingestion.limits import MB
from tenancy.errors import Refused
from tenancy.models import Organisation
from tenancy.sql import fetch


class StorageFull(Refused):
    status = 507
    code = "storage_full"


def newest_content() -> int:
    return fetch("SELECT coalesce(max(id), 0) FROM annotation_content")[0][0]


def charge(organisation: Organisation, items: Iterable[int], after_content: int) -> None:
    """Count the items' new payloads, in the transaction that stored them, and refuse them if they do not fit."""
    [(used,)] = fetch(
        """
        UPDATE tenancy_organisation SET storage_bytes = storage_bytes + (
            SELECT coalesce(sum(pg_column_size(data)), 0) FROM annotation_content
            WHERE item_id = ANY(%s) AND id > %s
        ) WHERE id = %s RETURNING storage_bytes
        """,
        [list(items), after_content, organisation.pk],
    )
    check_room(organisation, used)


def check_room(organisation: Organisation, needed: int) -> None:
    if organisation.max_storage_mb is not None and needed > organisation.max_storage_mb * MB:
        raise StorageFull(
            f"This would take {organisation.name} past its storage limit of {organisation.max_storage_mb:,} MB. "
            "Delete items or projects, or ask the operator to raise the limit."
        )


def measure_storage() -> None:
    """Catches up with deletions, and with what was stored before there was a limit."""
    fetch(
        """
        UPDATE tenancy_organisation o SET storage_bytes = (
            SELECT coalesce(sum(pg_column_size(c.data)), 0)
            FROM annotation_content c JOIN tenancy_project p ON p.id = c.project_id
            WHERE p.organisation_id = o.id
        ) WHERE max_storage_mb IS NOT NULL
        """
    )
