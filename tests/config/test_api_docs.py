import re
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import Client

from jobs import views

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "api.md"


def test_the_example_in_the_manual_works(live_server, project, person, monkeypatch, capsys):
    [example] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    monkeypatch.setenv("ASSAY_PROJECT_URL", f"{live_server.url}/api/v1/orgs/acme/projects/agent/")
    monkeypatch.setenv("ASSAY_API_KEY", person().key)
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == ["2 created", "run-1 success", "run-2 failure"]


def test_every_call_is_described_in_valid_openapi(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "openapi.yaml")


def test_a_call_can_be_tried_from_the_page_with_no_other_host(tab, live_server, project, person, log_in):
    log_in(tab, person())
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto("/api/docs/")
    tab.locator("input[data-variable=org]").fill("acme")
    tab.locator("input[data-variable=project]").fill("agent")
    tab.get_by_placeholder("Filter by tag").fill("queue")
    tab.locator("[data-path='/queue/next/']").click()
    tab.get_by_role("button", name="Try it out").click()
    with tab.expect_response(f"{live_server.url}/api/v1/orgs/acme/projects/agent/queue/next/") as reply:
        tab.get_by_role("button", name="Execute").click()
    assert reply.value.status == 204
    assert [url for url in requested if not url.startswith((live_server.url, "data:"))] == []


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "nothing/", {}, 404),
        ("DELETE", "jobs/", {}, 405),
        ("GET", "jobs/?limit=0", {}, 400),
        ("GET", "jobs/", {"Host": "elsewhere.example"}, 400),
        ("GET", "jobs/", {"X-API-Key": "wrong"}, 401),
        ("GET", "jobs/1/", {}, 500),
    ],
)
def test_every_error_has_one_shape(person, monkeypatch, method, path, headers, status):
    monkeypatch.setattr(views.JobDetail, "get", lambda *args, **kwargs: 1 / 0)
    client = Client(raise_request_exception=False)
    headers = {"X-API-Key": person().key} | headers
    reply = client.generic(method, f"/api/v1/orgs/acme/projects/agent/{path}", headers=headers)
    assert (reply.status_code, list(reply.json())) == (status, ["error", "code", "details"])
    assert f"| {status} | `{reply.json()['code']}` |" in MANUAL.read_text()
