"""The long-running processes: web, worker and beat."""

import errno
import gc
import multiprocessing.connection
import os
import signal
import socket
import threading
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.signals import worker_shutting_down
from django.conf import settings
from django.core.servers.basehttp import get_internal_wsgi_application
from django.db import connection
from django.template import Engine
from django.template.loader import get_template
from django.urls import reverse
from gunicorn.app.base import BaseApplication

from config import health, memory  # noqa: F401  `health` connects the worker's heartbeat.
from config.celery import app
from config.home import StartupError
from config.supervisor import STOP_SECONDS, lead_own_group
from jobs.runner import CALLS_QUEUE

SHARED_MODULES = [
    "celery.apps.worker",
    "celery.bin.celery",
    "kombu.transport.redis",
    "aiohttp",
    "genai_prices.data",
    "numpy.random",
    "scipy.special",
]


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise StartupError(f"A port is a number up to 65535, not {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        hint = "Choose another --host or --port."
        if error.errno == errno.EADDRINUSE:
            hint = "Stop the program that uses it, which may be another Assay, or choose another --port."
        reason = str(error.strerror).partition(" (while")[0]
        raise StartupError(f"Cannot listen on port {port} of {host}: {reason}. {hint}") from None


def prepare_to_fork() -> None:
    """Loads what every process needs, so that they share one copy of it."""
    reverse("admin:index")
    # System checks belong to `assay check`; Celery would run them in each process, after the fork.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    app.loader.import_default_modules()
    for module in SHARED_MODULES:
        import_module(module)
    connection.close()
    # A collection writes to every object that it visits, which would copy the shared pages.
    gc.freeze()


def compile_templates() -> None:
    """Otherwise each web process would, during its first request for each page."""
    in_a_wheel = Path(__file__).with_name("templates")
    for folder in map(Path, Engine.get_default().dirs or [in_a_wheel]):
        for path in folder.rglob("*.html"):
            get_template(path.relative_to(folder).as_posix())


class WebServer(BaseApplication):
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = get_internal_wsgi_application()
        compile_templates()
        prepare_to_fork()
        return application


def run_web(listener: socket.socket) -> None:
    options = {
        "bind": f"fd://{listener.detach()}",
        "preload_app": True,
        # Threads, so that a request that waits for a run or streams an export holds up no other.
        "worker_class": "config.web_worker.WebWorker",
        "workers": settings.WEB_PROCESSES,
        "threads": settings.WEB_THREADS,
        # Longer than a load balancer's usual minute, so that it never reuses a connection as it closes.
        "keepalive": 75,
        "graceful_timeout": STOP_SECONDS,
        "limit_request_line": 8190,
        "logger_class": "config.logs.GunicornLogger",
        # Django's settings alone decide whether to believe a proxy.
        "secure_scheme_headers": {},
        "control_socket_disable": True,
    }
    memory.free_blocks_over(2 * 1024 * 1024)
    memory.clear_up_after_large_requests()
    WebServer(options).run()


def run_worker(slots: int) -> None:
    """Slots for steps that compute, and one process of threads for those that wait on another server."""
    # Celery's warning about root concerns pickled messages, which are not accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    # This one concerns late acknowledgement, which is not used: PostgreSQL remembers unfinished work.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
    prepare_to_fork()
    memory.free_blocks_over(2 * 1024 * 1024)
    memory.clear_up_after_large_tasks()
    caller = multiprocessing.get_context("fork").Process(target=_run_threads)
    caller.start()

    def stop_with_caller() -> None:
        """Half a worker would pass for a whole one, and never be restarted."""
        multiprocessing.connection.wait([caller.sentinel])
        if not stopping.is_set():
            os.kill(os.getpid(), signal.SIGTERM)

    def stop_caller(**_: Any) -> None:
        stopping.set()
        caller.terminate()

    stopping = threading.Event()
    threading.Thread(target=stop_with_caller, daemon=True).start()
    worker_shutting_down.connect(stop_caller)
    try:
        _consume(f"--concurrency={slots}")
    finally:
        stop_caller()
        caller.join()


def _run_threads() -> None:
    lead_own_group()
    memory.free_blocks_over(128 * 1024)
    _consume("--pool=threads", f"--concurrency={settings.WORKER_THREADS}", f"--queues={CALLS_QUEUE}")


def _consume(*options: str) -> None:
    name = f"--hostname={os.getpid()}@%h"
    app.start(["--quiet", "worker", name, *options, "--without-gossip", "--without-mingle"])


def run_beat() -> None:
    prepare_to_fork()
    app.start(["--quiet", "beat", "--scheduler=config.health:ReportingScheduler", "--max-interval=2"])
