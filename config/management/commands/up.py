import logging.config
import signal
import socket
import time
from argparse import ArgumentParser
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from config import database, health, services, supervisor
from config.first_login import USERNAME, first_login
from config.home import StartupError
from tenancy.commands import OperatorCommand

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"
READY_SECONDS = 120


class Command(OperatorCommand):
    help = "Start PostgreSQL, Valkey, web, worker and beat on this machine. Ctrl-C stops them all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="8000 unless given; 0 picks a free one.")
        parser.add_argument("--demo", action="store_true", help="Load a project of simulated traces.")

    def handle(self, *args: Any, port: int, demo: bool, **options: Any) -> None:
        # A line for every request would scroll the login out of sight.
        logs: dict[str, Any] = settings.LOGGING
        logs["root"]["level"] = settings.LOG_LEVEL or "WARNING"
        logging.config.dictConfig(logs)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt), _listen(port) as listener:
            self.say(f"Starting Assay in {settings.ASSAY_HOME}")
            settings.ASSAY_HOME.mkdir(parents=True, exist_ok=True)
            with settings.EMBEDDED_SERVERS.running():
                self.prepare_data(demo)
                self.serve(listener, self.login_hint(demo))

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()

    def prepare_data(self, demo: bool) -> None:
        if database.is_behind():
            self.say("Setting up the database")
            database.migrate()
        if demo:
            self.say("Loading the demo")
            call_command("load_demo")

    def login_hint(self, demo: bool) -> str:
        if login := first_login(settings.ASSAY_HOME):
            user, password = login
            if demo or user.last_login is None:
                return f"  Username  {USERNAME}\n  Password  {password}"
        return "  Forgotten your password? Run: assay changepassword USERNAME"

    def serve(self, listener: socket.socket, login_hint: str) -> None:
        self.say("Starting web, worker and beat")
        services.prepare_to_fork()
        running = []
        try:
            running.append(supervisor.Service("web", partial(services.run_web, listener)))
            running.append(supervisor.Service("worker", partial(services.run_worker, settings.WORKER_SLOTS)))
            running.append(supervisor.Service("beat", services.run_beat))
            _wait_until_ready(running)
            url = settings.PUBLIC_URL or f"http://{HOST}:{listener.getsockname()[1]}"
            self.say(f"\nAssay is ready at {url}/\n\n{login_hint}\n\nCtrl-C stops it.")
            _keep_running(running)
        finally:
            supervisor.stop(running)


def _listen(port: int) -> socket.socket:
    try:
        return services.listen(HOST, port)
    except StartupError:
        time.sleep(0.5)  # The children of an `up` that was just killed hold the port a moment longer.
        return services.listen(HOST, port)


def _wait_until_ready(running: list[supervisor.Service]) -> None:
    deadline = time.monotonic() + READY_SECONDS
    while silent := [name for name, answers in health.all_parts().items() if not answers]:
        if "redis" in silent and not settings.EMBEDDED_SERVERS.valkey:
            raise StartupError("The server that REDIS_URL names does not answer.")
        for service in running:
            if not service.process.is_alive():
                raise StartupError(f"The {service.name} process stopped as it started. Its error is above.")
        if time.monotonic() > deadline:
            raise StartupError(f"No answer from {', '.join(silent)} after {READY_SECONDS} s.")
        time.sleep(0.05)
    connection.close()


def _keep_running(running: list[supervisor.Service]) -> None:
    while True:
        time.sleep(0.5)
        try:
            settings.EMBEDDED_SERVERS.start()
        except StartupError as error:
            logger.warning("A server has stopped and could not be started yet: %s", error)
        for service in running:
            service.revive()
