"""schemathesis sends valid and invalid requests to every call. ASSAY_TEST_EXAMPLES=200 looks harder."""

import os
import socket
from contextlib import contextmanager
from zlib import crc32

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, connection, transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from annotation import rescoring
from annotation.queue import next_assignment
from jobs.runner import start_job
from tenancy.access import Access
from tenancy.keys import create_key
from tenancy.scopes import unsafe_open_project

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("ASSAY_TEST_EXAMPLES", 6))
PATH = {"org": "demo", "project": "support-agent"}


def describe_api():
    description = SchemaGenerator().get_schema(public=True)
    # With the project filled in, every example goes into what differs from call to call.
    paths = {}
    for path, calls in description["paths"].items():
        paths[path.replace("{org}", PATH["org"]).replace("{project}", PATH["project"])] = calls
        for call in calls.values():
            del call["security"]
            call["parameters"] = [
                p for p in call["parameters"] if not (p["in"] == "path" and p["name"] in PATH)
            ]
    config = schemathesis.Config.from_dict({"phases": {"coverage": {"unexpected-methods": []}}})
    schema = schemathesis.openapi.from_dict(description | {"paths": paths}, config=config)
    schema.app = WSGIHandler()
    return schema


schema = describe_api()


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def real_values(access):
    return {
        "assignment": next_assignment(access).assignment.pk,
        "job": start_job(access.project, rescoring.KIND).pk,
    }


@pytest.fixture(scope="module")
def demo(django_db_setup, django_db_blocker):
    """The demo's key, and real values for path parameters. Each request is rolled back."""
    with django_db_blocker.unblock(), rolled_back():
        call_command("load_demo")
        with unsafe_open_project(slug=PATH["project"]) as project:
            key, token = create_key(project, "manager")
            real = real_values(Access(project, key.member, key.role))
        for signal in (request_started, request_finished):
            signal.disconnect(close_old_connections)
        yield token, real
        for signal in (request_started, request_finished):
            signal.connect(close_old_connections)


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    """Generated bodies name all sorts of hosts, and none of them may be looked up or called."""
    connect = socket.socket.connect

    def refuse(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    def connect_locally(self, address):
        if self.family != socket.AF_UNIX:
            raise ConnectionRefusedError
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", connect_locally)


@schema.parametrize()
@settings(
    max_examples=EXAMPLES,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
def test_no_call_fails_or_departs_from_its_description(case, demo, db):
    token, real = demo
    for name, value in (case.path_parameters or {}).items():
        if name in real and crc32(repr(value).encode()) % 4:
            case.path_parameters[name] = real[name]
    with rolled_back():
        case.call_and_validate(headers={"X-API-Key": token}, checks=CHECKS)
        connection.check_constraints()
