"""An organisation's storage limit. It counts payloads as PostgreSQL stores them."""

from collections.abc import Iterable

from ingestion.limits import MB
from tenancy.errors import Refused
from tenancy.models import Organisation, Project
from tenancy.sql import PROJECT_BOTH_WAYS, fetch


class StorageFull(Refused):
    status = 507
    code = "storage_full"


def weigh(project: Project, ids: Iterable[str]) -> int:
    return fetch(
        f"""
        SELECT coalesce(sum(pg_column_size(c.data)), 0)
        FROM annotation_item i JOIN annotation_content c ON c.item_id = i.id
        WHERE i.project_id = {PROJECT_BOTH_WAYS} AND i.external_id = ANY(%(ids)s::text[])
        """,
        {"project": project.pk, "ids": list(ids)},
    )[0][0]


def charge(organisation: Organisation, growth: int) -> None:
    """Call it in the transaction that stored the payloads, which its refusal then undoes."""
    if growth > 0:
        [(used,)] = fetch(
            "UPDATE tenancy_organisation SET storage_bytes = storage_bytes + %s "
            "WHERE id = %s RETURNING storage_bytes",
            [growth, organisation.pk],
        )
        check_room(organisation, used)


def check_room(organisation: Organisation, needed: int) -> None:
    if organisation.max_storage_mb is not None and needed > organisation.max_storage_mb * MB:
        raise StorageFull(
            f"{organisation.name} would be over its storage limit of {organisation.max_storage_mb:,} MB. "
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
