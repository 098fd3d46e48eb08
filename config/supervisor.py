"""Runs web, worker and beat as children of `up`: restarts one that dies, and leaves none behind."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess

from config.home import home_folder

logger = logging.getLogger(__name__)

RESTART_SECONDS = 1
STOP_SECONDS = 10


def lead_own_group() -> None:
    """Puts this child beyond the reach of Ctrl-C, and ends it and its children when its parent ends."""
    os.setsid()
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow_parent() -> None:
        parent.join()
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=follow_parent, daemon=True).start()


def kill_group(process: BaseProcess) -> None:
    assert process.pid is not None
    process.kill()
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
        os.killpg(process.pid, signal.SIGKILL)
    process.join()


class Service:
    def __init__(self, name: str, run: Callable[[], None]) -> None:
        self.name, self._run = name, run
        self._pid_file = home_folder() / f"{name}.pid"
        self.start()

    def start(self) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=self._serve, name=self.name)
        self.process.start()
        self._started = time.monotonic()
        self._pid_file.write_text(f"{self.process.pid}\n")

    def _serve(self) -> None:
        lead_own_group()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        # Logs go to standard error. All that would come here is Celery's goodbye.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        self._run()

    def kill(self) -> None:
        kill_group(self.process)
        self._pid_file.unlink(missing_ok=True)

    def revive(self) -> None:
        if not self.process.is_alive() and time.monotonic() > self._started + RESTART_SECONDS:
            logger.warning("%s ended with status %s; starting it again", self.name, self.process.exitcode)
            self.kill()
            self.start()


def stop(services: list[Service]) -> None:
    """Lets requests and steps in progress finish, for a while or until a second interrupt."""
    deadline = time.monotonic() + STOP_SECONDS
    try:
        for service in services:
            service.process.terminate()
        while any(service.process.is_alive() for service in services) and time.monotonic() < deadline:
            time.sleep(0.02)
    finally:
        for service in services:
            service.kill()
