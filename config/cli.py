"""The `assay` command, which `manage.py` also runs."""

import gc
import os
import sys
from importlib.metadata import version

import django
from django.conf import settings
from django.core.management import execute_from_command_line, get_commands
from django.db import OperationalError, connection

from config.home import StartupError

# These need no database, or start the servers themselves.
WITHOUT_SERVERS = {"check", "compilemessages", "diffsettings", "help", "sendtestemail", "spectacular", "up"}
# These work on a database of any version.
WITHOUT_SCHEMA = {"backup", "dbshell", "makemigrations", "migrate", "restore", "showmigrations", "sqlmigrate"}


def main() -> None:
    # The work is already spread over processes. Threads on top would take memory and other requests' cores.
    for library in ("OPENBLAS", "OMP"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    # Arrow's own allocator reserves a gigabyte of addresses, and gives memory back later.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    # Python's own 700 has the collector go through each batch of traces several times, and find nothing.
    gc.set_threshold(10_000)
    try:
        _run(sys.argv[1] if len(sys.argv) > 1 else "help")
    except StartupError as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(f"The database failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _run(command: str) -> None:
    if command in ("version", "--version"):
        print(version("assay"))
        return
    django.setup()
    gc.freeze()
    if command in WITHOUT_SERVERS or command not in get_commands() or {"-h", "--help"} & set(sys.argv):
        execute_from_command_line(sys.argv)
        return
    from config.database import require_current_schema

    with settings.EMBEDDED_SERVERS.running():
        try:
            if command not in WITHOUT_SCHEMA:
                require_current_schema()
            execute_from_command_line(sys.argv)
        finally:
            connection.close()
