"""schemathesis sends valid and invalid requests to every call.

ASSAY_TEST_EXAMPLES=50 sends that many to each, and also tries every boundary of every field.
"""

import os
import socket
from contextlib import contextmanager
from itertools import count
from random import Random
from types import SimpleNamespace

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

from annotation.queue import next_assignment, submit
from calibration.studies.models import Study
from ingestion.imports.uploads import receive
from judging.runs.start import start_run
from judging.versions import working_version
from tenancy.scopes import unsafe_open_project
from tenancy.sections import update_config
from tests.conftest import make_person
from tests.tenancy.tenants import NOWHERE, furnish

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("ASSAY_TEST_EXAMPLES", 0))
MODEL = {"enabled": True, "endpoint_type": "openai", "ai_config": {"model": "judge", "base_url": NOWHERE}}
REAL_FIELDS = {
    "scheme": "outcome",
    "answers": {"outcome": "failure"},
    "cursor": "1",
    "api_url": NOWHERE,
    "base_url": NOWHERE,
    "schema": "outcome",
    "public_key": "pk-lf-1",
    "secret_key": "sk-lf-1",
}
VERSION_FIELDS = ["version", "prompt_version", "base_version", "before", "after"]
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
    config = schemathesis.Config.from_dict(
        {"phases": {"coverage": {"enabled": bool(EXAMPLES), "unexpected-methods": []}}}
    )
    schema = schemathesis.openapi.from_dict(description | {"paths": paths}, config=config)
    schema.app = WSGIHandler()
    return schema


schema = describe_api()


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def furnish_demo(project):
    """Adds one of everything. Returns a key, and real values for paths and for other fields."""
    update_config(project, {"ai_support": MODEL}, actor=None, environ={})
    ids = furnish(project, make_person, "fuzzed").ids
    manager = make_person("manager", project, "manager")
    labelled = next_assignment(manager.access)
    submit(manager.access, labelled.assignment.pk, {"outcome": "success"})
    item = labelled.item.external_id
    ids |= {
        "item": item,
        "assignment": next_assignment(manager.access).assignment.pk,
        "job": start_run(project, [working_version(project, "outcome")], max_items=1).pk,
        "upload": receive(project, "traces.csv", [b"id,text\n1,Hello\n"], actor=None).pk,
    }
    fields = {"item": item, "items": [item], **dict.fromkeys(VERSION_FIELDS, ids["version"])}
    ids, fields = ({name: [value] for name, value in real.items()} for real in (ids, REAL_FIELDS | fields))
    ids["study"] = list(Study.objects.order_by("pk").values_list("pk", flat=True))
    return manager.key, ids, fields


@pytest.fixture(scope="module")
def demo(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), rolled_back():
        call_command("load_demo")
        with unsafe_open_project(slug=PATH["project"]) as project:
            furnished = furnish_demo(project)
        for signal in (request_started, request_finished):
            signal.disconnect(close_old_connections)
        yield furnished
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


def mostly_real(value, real):
    """Random names find nothing, so three times in four a real one takes their place."""
    if isinstance(value, list):
        return [mostly_real(child, real) for child in value]
    if not isinstance(value, dict):
        return value
    draw = Random(ascii(value))
    return {
        name: draw.choice(real[name]) if name in real and draw.random() < 0.75 else mostly_real(child, real)
        for name, child in value.items()
    }


def check_call(case, demo, monkeypatch):
    token, ids, fields = demo
    # No worker is running, so a call that waits for a run may as well run out of patience at once.
    monkeypatch.setattr("jobs.progress.time", SimpleNamespace(monotonic=count(step=60).__next__))
    case.path_parameters = mostly_real(case.path_parameters, ids)
    case.query, case.body = mostly_real(case.query, fields), mostly_real(case.body, fields)
    with rolled_back():
        case.call_and_validate(headers={"X-API-Key": token}, checks=CHECKS)
        connection.check_constraints()


def contract_test_of(operation_id):
    @schema.include(operation_id=operation_id).parametrize()
    @settings(
        max_examples=EXAMPLES or 4,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.explicit, Phase.generate],
    )
    def test(case, demo, db, monkeypatch):
        check_call(case, demo, monkeypatch)

    return test


# A function for each call: schemathesis gives all the cases of one function the same id, and xdist runs one.
for calls in schema.raw_schema["paths"].values():
    for call in calls.values():
        globals()[f"test_{call['operationId']}_keeps_to_its_description"] = contract_test_of(
            call["operationId"]
        )
