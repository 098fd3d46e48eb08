"""A pytest plugin: real PostgreSQL, Valkey, Celery worker and beat, private to each pytest process."""

import multiprocessing
import os

import pytest
import redis
from django.conf import settings

from config.servers.embedded import Servers
from config.supervisor import kill_group

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.preload"])


@pytest.fixture(scope="session")
def servers(pytestconfig):
    servers = Servers(settings.ASSAY_HOME, throwaway=True)
    with servers.running(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASSAY_TEST_HOME", str(servers.home))
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
        yield servers


@pytest.fixture(scope="session")
def django_db_modify_db_settings(servers):
    """pytest-django asks for this just before it creates the test database."""


@pytest.fixture
def valkey(servers):
    """A client of the empty Valkey. `valkey.flushall()` wipes it."""
    with redis.Redis.from_url(servers.redis_url) as client:
        client.flushall()
        yield client


@pytest.fixture(autouse=True)
def _empty_valkey(request):
    uses_database = {"db", "transactional_db", "live_server"} & set(request.fixturenames)
    if uses_database or request.node.get_closest_marker("django_db"):
        request.getfixturevalue("valkey")


class Service:
    """A worker or beat in a process group of its own."""

    def __init__(self, name, arguments, log):
        self.name, self.arguments, self.log = name, arguments, log
        self.process = None

    def start(self):
        from tests.preload import serve

        ready, announce = _forks.Pipe(duplex=False)
        self.process = _forks.Process(target=serve, args=(self.name, self.arguments, self.log, announce))
        self.process.start()
        multiprocessing.connection.wait([ready, self.process.sentinel], timeout=90)
        assert ready.poll(), f"The {self.name} did not start:\n{self.output()}"

    def kill(self):
        """As `kill -9` does: no clean-up, and tasks in progress are lost."""
        if self.process:
            kill_group(self.process)
            self.process = None

    def output(self):
        return self.log.read_text() if self.log.exists() else ""


def _run(service):
    try:
        service.start()
        yield service
    finally:
        service.kill()
        print(service.output())


@pytest.fixture
def worker(transactional_db, valkey, tmp_path):
    """A running Celery worker with two slots. It sees only committed rows and unpatched settings."""
    yield from _run(Service("worker", [2], tmp_path / "worker.log"))


@pytest.fixture
def beat(transactional_db, valkey, tmp_path):
    yield from _run(Service("beat", [], tmp_path / "beat.log"))
