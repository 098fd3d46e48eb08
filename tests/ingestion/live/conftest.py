from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.models import Item
from ingestion.langfuse.models import LangfuseSource
from ingestion.langfuse.sources import poll_now
from tenancy.sections import update_config
from tests.fakes.langfuse import FakeLangfuse


@pytest.fixture
def project(project):
    update_config(project, {"triage": {"enabled": True}}, actor=None)
    return project


@pytest.fixture
def payload(project):
    return lambda name: Item.objects.get(external_id=name).content.data


@pytest.fixture
def priorities(project):
    return lambda: dict(Item.objects.values_list("external_id", "priority"))


@pytest.fixture
def ago():
    now = timezone.now()
    return lambda **length: now - timedelta(**length)


@pytest.fixture(params=["v3", "v4"])
def langfuse(request):
    with FakeLangfuse(request.param) as server:
        yield server


@pytest.fixture
def poll(project, drain_jobs):
    """Polls every source until it has nothing more to do."""

    def poll():
        for source in LangfuseSource.objects.all():
            poll_now(source)
        drain_jobs()

    return poll


@pytest.fixture
def connect(configure, drain_jobs):
    """Adds a fake as the project's source, as load_project would, and polls it once."""

    def connect(server, writeback=False, **settings):
        configure(trace_ingestion={"sources": [server.source(**settings)], "writeback": writeback})
        drain_jobs()
        return LangfuseSource.objects.get()

    return connect
