"""A backup is one zip file: a dump of the database from a single snapshot, and the keys to its secrets."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from config import database
from config.home import SECRETS_FILE, Secrets, read_secrets, write_private
from config.servers.programs import programs_folder
from tenancy.errors import Refused
from tenancy.fields import cipher

DUMP = "database.dump"
MANIFEST = "manifest.json"
# Older servers reject a setting that newer tools write into every dump.
OLDEST_SERVER_FOR_OWN_TOOLS = 170000


def back_up(path: Path) -> None:
    if path.exists():
        raise Refused(f"{path} exists already. Give the name of a new file.")
    if not connection.introspection.table_names():
        raise Refused("The database is empty. Check ASSAY_HOME and DATABASE_URL.")
    manifest = {
        "migrations": sorted(MigrationLoader(connection).applied_migrations),
        # Keys that come from the environment stay with whoever manages it.
        "secrets": read_secrets(settings.ASSAY_HOME) if settings.KEYS_ARE_IN_HOME else None,
        "proof": cipher(tuple(settings.ENCRYPTION_KEYS)).encrypt(b"assay").decode(),
    }
    # Private, and given its name only once it is whole.
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            with (
                archive.open(DUMP, "w", force_zip64=True) as dump,
                _tool("pg_dump", "--format=custom", "--compress=1", stdout=subprocess.PIPE) as process,
            ):
                shutil.copyfileobj(process.stdout, dump)
        draft.flush()
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)


def restore(path: Path) -> None:
    """All or nothing, and only into an empty database."""
    if connection.introspection.table_names():
        raise Refused(
            "This database is in use, and a restore never overwrites one. "
            "Point ASSAY_HOME at a new folder, or DATABASE_URL at an empty database."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if archive.testzip():
                raise zipfile.BadZipFile
            _require_known_version(manifest["migrations"])
            _adopt_keys(manifest["secrets"], manifest["proof"])
            options = ["--single-transaction", "--no-owner", "--no-privileges"]
            with archive.open(DUMP) as dump, _tool("pg_restore", *options, stdin=subprocess.PIPE) as process:
                shutil.copyfileobj(dump, process.stdin)
    except (zipfile.BadZipFile, json.JSONDecodeError, KeyError, TypeError):
        raise Refused(f"{path} is damaged, or is not a file that `assay backup` wrote.") from None
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    database.migrate()


def _require_known_version(migrations: list[list[str]]) -> None:
    known = MigrationLoader(None).disk_migrations
    if any((app, name) not in known for app, name in migrations):
        raise Refused("This backup is from a newer version of Assay. Upgrade, then restore it.")


def _adopt_keys(saved: Secrets | None, proof: str) -> None:
    if saved and settings.KEYS_ARE_IN_HOME:
        # The home's own keys are kept too: they may be all that opens another database.
        keys = list(dict.fromkeys([*saved["encryption_keys"], *settings.ENCRYPTION_KEYS]))
        write_private(settings.ASSAY_HOME / SECRETS_FILE, {**saved, "encryption_keys": keys})
        settings.ENCRYPTION_KEYS = keys
    try:
        cipher(tuple(settings.ENCRYPTION_KEYS)).decrypt(proof)
    except InvalidToken:
        where = f"which is in the backup's {MANIFEST}" if saved else "as it was set when the backup was made"
        raise Refused(
            f"This backup's secrets need their key, {where}. Add it to ASSAY_ENCRYPTION_KEYS."
        ) from None


@contextmanager
def _tool(name: str, *options: str, **streams: Any) -> Iterator[Any]:
    own = connection.pg_version >= OLDEST_SERVER_FOR_OWN_TOOLS  # type: ignore[attr-defined]
    program = programs_folder() / name if own else shutil.which(name)
    if program is None:
        raise Refused(f"Install the {name} that matches your PostgreSQL, and put it on the PATH.")
    address: dict[str, Any] = conninfo_to_dict(settings.DATABASE_URL)
    address["dbname"] = connection.settings_dict["NAME"]
    # Any user of the machine can read a command's arguments.
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [program, *options, "--no-password", "--dbname", make_conninfo(**address)]
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stderr=errors, env=os.environ | password, **streams)
        with suppress(BrokenPipeError), process:
            yield process
        if process.wait():
            errors.seek(0)
            raise Refused(f"{name} failed:\n{errors.read().strip()}")
