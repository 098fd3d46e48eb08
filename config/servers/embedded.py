"""Starts a home's servers, or joins them if they are running.

Both listen only on Unix sockets in a private folder, so there are no ports and no passwords.
"""

import fcntl
import json
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil

from config.home import StartupError, is_root
from config.servers.programs import locked, programs_folder

LONGEST_SOCKET_PATH = 103  # Bytes; macOS allows fewer than Linux.
START_SECONDS = 300  # Recovery after a crash replays the write-ahead log first.

POSTGRES_OPTIONS = {
    "listen_addresses": "",
    "jit": "off",
    "random_page_cost": "1.1",
    "max_wal_size": "2GB",
    "shared_buffers": "256MB",
    "work_mem": "32MB",
}
THROWAWAY_OPTIONS = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


@dataclass(frozen=True)
class Servers:
    """The servers of one home. A throwaway home gives up durability and is deleted when they stop."""

    home: Path
    postgres: bool = True
    valkey: bool = True
    throwaway: bool = False
    max_connections: int = 100

    @property
    def folder(self) -> Path:
        return self.home / "servers"

    @property
    def database_url(self) -> str:
        return f"postgresql:///assay?user=postgres&host={quote(str(self.folder))}"

    @property
    def redis_url(self) -> str:
        return f"unix://{quote(str(self._valkey_socket))}"

    @property
    def _data(self) -> Path:
        return self.folder / "postgres"

    @property
    def _pid_file(self) -> Path:
        return self._data / "postmaster.pid"

    @property
    def _postgres_socket(self) -> Path:
        return self.folder / ".s.PGSQL.5432"

    @property
    def _valkey_socket(self) -> Path:
        return self.folder / "valkey.sock"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keeps the servers up for the block. They stop once no process is inside such a block."""
        if not (self.postgres or self.valkey):
            yield
            return
        self._prepare_folder()
        watchdog = self._watchdog()
        try:
            with locked(self.home / "users.lock", fcntl.LOCK_SH):
                self.start()
                yield
        finally:
            watchdog.communicate(b"done")

    def start(self) -> None:
        """Starts whichever server does not answer."""
        if not (self.postgres or self.valkey):
            return
        with locked(self.home / "start.lock"):
            if self.valkey and not _answers(self._valkey_socket):
                self._start_valkey()
            if self.postgres and not _answers(self._postgres_socket):
                self._start_postgres()

    def _prepare_folder(self) -> None:
        if len(os.fsencode(self._postgres_socket)) > LONGEST_SOCKET_PATH:
            raise StartupError(
                f"{self.home} is too long a path for a Unix socket. Choose a shorter ASSAY_HOME."
            )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not is_root():
            return
        options = _process_options()
        os.chown(self.folder, options["user"], options["group"])
        self.home.chmod(self.home.stat().st_mode | 0o011)
        for path, variable in ((self.folder, "ASSAY_HOME"), (programs_folder(), "ASSAY_CACHE")):
            if subprocess.run(["test", "-x", path], check=False, **options).returncode:
                raise StartupError(
                    f"PostgreSQL refuses to run as root, and the user that runs it cannot reach {path}. "
                    f"Set {variable} to a folder whose parents everyone may enter, such as under /var/lib."
                )

    def _watchdog(self) -> subprocess.Popen[bytes]:
        programs = programs_folder()
        orders = {
            "lock": self.home / "users.lock",
            "stop": [
                [programs / "valkey-cli", "-s", self._valkey_socket, "shutdown", "nosave"],
                [
                    programs / "pg_ctl",
                    "stop",
                    "-D",
                    self._data,
                    "-m",
                    "immediate" if self.throwaway else "fast",
                ],
            ],
            "options": _process_options(),
            "remove": self.home if self.throwaway else None,
        }
        script = Path(__file__).with_name("watchdog.py")
        return subprocess.Popen(
            [sys.executable, "-I", "-S", script, json.dumps(orders, default=str)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _start_valkey(self) -> None:
        log = self.folder / "valkey.log"
        # Nothing is saved: Valkey only wakes workers, and PostgreSQL holds the work.
        options = {"port": 0, "unixsocket": self._valkey_socket, "dir": self.folder, "save": ""}
        options |= {"daemonize": "yes", "pidfile": self.folder / "valkey.pid", "logfile": log}
        _run(
            "valkey-server", *(word for name, value in options.items() for word in (f"--{name}", str(value)))
        )
        deadline = time.monotonic() + 30
        while not _answers(self._valkey_socket):
            if time.monotonic() > deadline:
                raise StartupError(f"Valkey did not start. Its log is {log}.")
            time.sleep(0.01)

    def _start_postgres(self) -> None:
        if not self._data.exists():
            self._create_cluster()
        log = self.folder / "postgres.log"
        options = POSTGRES_OPTIONS | (THROWAWAY_OPTIONS if self.throwaway else {})
        options["max_connections"] = str(self.max_connections)
        options["unix_socket_directories"] = f'"{self.folder}"'
        flags = shlex.join(f"--{name}={value}" for name, value in options.items())
        if self._make_way():
            _run(
                "pg_ctl", "start", "-D", self._data, "-l", log, "-t", str(START_SECONDS), "-o", flags, log=log
            )

    def _make_way(self) -> bool:
        """Clears away what a killed PostgreSQL has left. False if one turns out to be running after all."""
        deadline = time.monotonic() + START_SECONDS
        # Its children can wait for ever on a lock of the dead, and their shared memory blocks a new start.
        while (alive := self._postmaster_is_alive()) or self._kill_orphans():
            if alive and _answers(self._postgres_socket):
                return False
            if time.monotonic() > deadline:
                raise StartupError(f"An earlier PostgreSQL of {self._data} neither answers nor ends.")
            time.sleep(0.05)
        # PostgreSQL would take any process with the old number, even a zombie, for a running server.
        self._pid_file.unlink(missing_ok=True)
        Path(f"{self._postgres_socket}.lock").unlink(missing_ok=True)
        return True

    def _postmaster_is_alive(self) -> bool:
        try:
            holder = psutil.Process(int(self._pid_file.read_text().partition("\n")[0]))
            return holder.status() != psutil.STATUS_ZOMBIE and self._is_ours(holder)
        except psutil.AccessDenied:  # Root in a container may not look into another user's process.
            return True
        except (FileNotFoundError, ValueError, psutil.NoSuchProcess):
            return False

    def _is_ours(self, process: psutil.Process) -> bool:
        return process.name() == "postgres" and process.cwd() == str(self._data.resolve())

    def _kill_orphans(self) -> bool:
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if self._is_ours(process):
                    process.kill()
                    found = True
        return found

    def _create_cluster(self) -> None:
        # Built aside and renamed, so that an interrupt never leaves half a cluster.
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        locale = ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8", "--encoding=UTF8"]
        sync = ["--no-sync"] if self.throwaway else []
        _run("initdb", "-D", draft, "--username=postgres", "--auth=trust", *locale, *sync)
        _run("postgres", "--single", "-D", draft, "postgres", stdin="CREATE DATABASE assay")
        draft.rename(self._data)


def _answers(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


def _process_options() -> dict[str, Any]:
    """How to run a server's program: out of reach of Ctrl-C, without our environment, and never as root."""
    options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}, "start_new_session": True}
    if not is_root():
        return options
    name = os.environ.get("ASSAY_SERVER_USER") or "nobody"
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        raise StartupError(
            f"There is no user {name}. Set ASSAY_SERVER_USER to an unprivileged user."
        ) from None
    return options | {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _run(program: str, *arguments: str | Path, stdin: str = "", log: Path | None = None) -> None:
    command = [programs_folder() / program, *arguments]
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, check=False, **_process_options()
    )
    if result.returncode:
        details = result.stderr + (log.read_text(errors="replace")[-2000:] if log and log.exists() else "")
        raise StartupError(f"{program} failed:\n{details.strip()}")
