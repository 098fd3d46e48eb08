import json
import os
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import pytest
from django.conf import settings
from django.test import Client
from django_scopes import scopes_disabled
from hypothesis import settings as hypothesis_settings

from jobs.models import Job, Status
from jobs.runner import advance
from tenancy.access import Access
from tenancy.keys import create_key
from tenancy.models import Member, User
from tenancy.projects import ensure_organisation, ensure_project
from tenancy.roles import Role
from tenancy.scopes import project_scope
from tenancy.sections import update_config

pytest_plugins = ["tests.servers"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

PASSWORD = "a password for tests"
OUTCOME = {
    "annotation_type": "radio",
    "name": "outcome",
    "description": "Did the agent do the task?",
    "labels": ["success", "failure"],
}


def pytest_collection_modifyitems(items):
    repeated = [name for name, times in Counter(item.nodeid for item in items).items() if times > 1]
    assert not repeated, f"xdist would run only one of the tests that share each of these ids: {repeated}"


@pytest.fixture
def make_project(db):
    """Makes a project from top-level keys. Unless they say otherwise it asks OUTCOME. Opens no scope."""

    def make(config=None, org="acme", slug="agent"):
        project = ensure_project(ensure_organisation(org), slug)
        project.salt = "the same audit draws in every run"
        with project_scope(project):
            project.save(update_fields=["salt"])
            update_config(
                project, {"annotation_schemes": [OUTCOME], **(config or {})}, actor=None, environ={}
            )
        return project

    return make


@pytest.fixture
def project(make_project):
    project = make_project()
    with project_scope(project):
        yield project


@pytest.fixture
def configure(project):
    """Sets top-level keys of `project`, as the operator."""
    return lambda **keys: update_config(project, keys, actor=None, environ={})


class JSONClient(Client):
    """Sends lists and dictionaries as JSON."""

    def _encode_json(self, data, content_type):
        return json.dumps(data) if isinstance(data, dict | list) else data

    def post(self, path, data=None, content_type="application/json", **extra):
        return super().post(path, data, content_type, **extra)

    def put(self, path, data="", content_type="application/json", **extra):
        return super().put(path, data, content_type, **extra)

    def patch(self, path, data="", content_type="application/json", **extra):
        return super().patch(path, data, content_type, **extra)


@dataclass
class Person:
    user: User
    member: Member
    access: Access

    @cached_property
    def client(self):
        """Logged in, and asking for pages as a browser does."""
        client = Client(headers={"Accept": "text/html"})
        client.force_login(self.user)
        return client

    @cached_property
    def key(self):
        role = Role.MANAGER if self.access.role == Role.OWNER else self.access.role
        with project_scope(self.access.project):
            return create_key(self.access.project, role, member=self.member)[1]

    @cached_property
    def api(self):
        return JSONClient(enforce_csrf_checks=True, headers={"X-API-Key": self.key})


def make_person(role, project, name):
    user = User.objects.create_user(name, f"{name}@example.com", PASSWORD)
    with project_scope(project):
        member = Member.objects.create(organisation=project.organisation, user=user, name=name, role=role)
    return Person(user, member, Access(project, member, role))


@pytest.fixture
def person(request, db):
    """Makes someone with a role over the whole organisation of a project, `project` unless given."""
    numbers = count(1)

    def make(role="manager", project=None, name=None):
        project = project or request.getfixturevalue("project")
        return make_person(role, project, name or f"{role}-{next(numbers)}")

    return make


@pytest.fixture
def drain_jobs(db):
    """Runs every job to its end in this process, without waiting out delays. Gives up on one that goes on."""

    def drain(max_steps=2000):
        for _ in range(max_steps):
            with scopes_disabled():
                job = Job.objects.filter(status=Status.RUNNING).order_by("wake_at", "pk").first()
            if job is None:
                return
            assert not job.failures, f"A step of {job} raised; see the log."
            advance(job.pk, job.turn)
        raise AssertionError(f"{job} is still running: {job.message}")

    return drain


@pytest.fixture(scope="module")
def chromium():
    """One for each module, since `asyncio.run` fails in this thread for as long as Playwright is open."""
    from playwright.sync_api import sync_playwright

    # Playwright keeps an event loop running in this thread, which Django would take for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    program = os.environ.get("ASSAY_TEST_BROWSER") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    with sync_playwright() as playwright:
        if not program and not os.path.exists(playwright.chromium.executable_path):  # noqa: PTH110
            reason = "Chromium is not installed. Install it, or name a browser in ASSAY_TEST_BROWSER."
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium, live_server):
    """A browser tab on the live server. An uncaught error or a blocked script fails the test."""
    context = chromium.new_context(base_url=live_server.url, viewport={"width": 1280, "height": 800})
    page = context.new_page()
    page.set_default_timeout(30_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def log_in(live_server):
    """Logs a tab in without the form."""

    def log_in(tab, person):
        name = settings.SESSION_COOKIE_NAME
        tab.context.add_cookies(
            [{"name": name, "value": person.client.cookies[name].value, "url": live_server.url}]
        )

    return log_in
