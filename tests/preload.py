"""Imported once by the process that forks the tests' workers, so that each starts in a moment."""

import os
import signal
import threading
from multiprocessing import parent_process

import django

django.setup()

from config import services  # noqa: E402

django.core.checks.run_checks()


def serve(name, arguments, log, ready):
    from celery.signals import beat_init, worker_ready

    os.setsid()
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    threading.Thread(target=_end_with_pytest, daemon=True).start()
    for started in (worker_ready, beat_init):
        started.connect(lambda **_: ready.send(True), weak=False)
    getattr(services, f"run_{name}")(*arguments)


def _end_with_pytest():
    parent_process().join()
    os.killpg(0, signal.SIGKILL)
