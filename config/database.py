"""Keeps the database's tables in step with the code."""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from config.home import StartupError
from tenancy.sql import fetch

MIGRATION_LOCK = 0x6173736179


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate() -> None:
    """Safe to run from several processes at once."""
    fetch("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    finally:
        connection.close()


def require_current_schema() -> None:
    """Sets up an empty database. Upgrading one that is in use is left to the operator."""
    if not is_behind():
        return
    # Waits for whoever is migrating at this moment.
    fetch("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    if not MigrationRecorder(connection).has_table():
        migrate()
    connection.close()
    if is_behind():
        raise StartupError(
            "The database belongs to an older version of Assay. Run `assay backup`, then `assay migrate`."
        )
