"""Imported once by the process that forks the tests' workers, so that each starts in a moment."""

import os

import django

django.setup()

from config import services, supervisor  # noqa: E402

django.core.checks.run_checks()


def serve(name, arguments, log, ready):
    from celery.signals import beat_init, worker_ready

    supervisor.lead_own_group()
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    for started in (worker_ready, beat_init):
        started.connect(lambda **_: ready.send(True), weak=False)
    getattr(services, f"run_{name}")(*arguments)
