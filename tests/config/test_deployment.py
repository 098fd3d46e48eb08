"""The commands of compose.yaml against separate servers, then a backup of all that into an empty home."""

import json
import re
import socket
from dataclasses import dataclass, replace
from itertools import count

import psycopg
import pytest
import requests
import yaml

from tests.config.homes import ROOT, Home, eventually, is_healthy

PROJECT_FILE = """
annotation_schemes:
  - {annotation_type: radio, name: outcome, description: "Did it work?", labels: [success, failure]}
ai_support:
  endpoint_type: openai
  ai_config: {model: judge, base_url: "http://127.0.0.1:9/v1", api_key: the-provider-key}
"""
SET_UP = """
from django.core.management import call_command
call_command("load_project", "{}", org="acme", project="agent")
call_command("load_demo")
call_command("create_key", org="acme", project="agent", role="manager")
call_command("create_key", org="demo", project="support-agent", role="manager")
"""
READ_SECRET = "from judging.models import Connection; print(Connection._base_manager.first().api_key)"
REPORTS = [
    "export/?format=jsonl",
    "export/?format=csv",
    "estimates/",
    "/admin/judge-alignment",
    "/admin/triage-queue",
]


@dataclass
class Caller:
    url: str
    org: str
    slug: str
    key: str

    def at(self, url):
        return replace(self, url=url)

    def __call__(self, path, body=None):
        path = path if path.startswith("/") else f"/api/v1/orgs/{self.org}/projects/{self.slug}/{path}"
        reply = requests.request(
            "POST" if body else "GET", self.url + path, json=body, headers={"X-API-Key": self.key}
        )
        assert reply.status_code == 200, reply.text
        return re.sub(r'"computed_at":"[^"]*"', '"computed_at":null', reply.text)

    def send(self, numbers):
        outcomes = ["success", "failure"]
        self("items/", [{"id": n, "text": f"Trace {n}: naïve ✓", "score": n % 10 / 10} for n in numbers])
        self(
            "labels/",
            [
                {"item": str(n), "annotator": "annotator-1", "answers": {"outcome": outcomes[n % 2]}}
                for n in numbers
            ],
        )
        self(
            "verdicts/",
            [
                {
                    "item": str(n),
                    "judge": "judge",
                    "scheme": "outcome",
                    "samples": [outcomes[n % 2 and n % 7 > 0]],
                }
                for n in numbers
            ],
        )

    def rows(self):
        return [json.loads(line) for line in self("export/?format=jsonl").splitlines()]


@pytest.fixture
def separate(servers, valkey):
    """A home that uses the tests' servers as servers of its own, with an empty database."""
    with psycopg.connect(servers.database_url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE separate")
        with Home() as home:
            home.environment |= {
                "DATABASE_URL": servers.database_url.replace("/assay?", "/separate?"),
                "REDIS_URL": f"{servers.redis_url}?db=3",
            }
            yield home
        admin.execute("DROP DATABASE separate WITH (FORCE)")


def start_containers(home):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    home.run(*services["migrate"]["command"])
    home.start(*services["web"]["command"], "--host", "127.0.0.1", "--port", port)
    home.start(*services["worker"]["command"])
    home.start(*services["beat"]["command"])
    return f"http://127.0.0.1:{port}"


def test_a_backup_taken_under_load_restores_into_an_empty_home(separate, tmp_path):
    url = start_containers(separate)
    (tmp_path / "project.yaml").write_text(PROJECT_FILE)
    keys = re.findall(r"assay_\w{64}", separate.run("shell", "-c", SET_UP.format(tmp_path / "project.yaml")))
    api, demo_api = Caller(url, "acme", "agent", keys[0]), Caller(url, "demo", "support-agent", keys[1])
    eventually(lambda: is_healthy(url))
    assert not (separate.path / "servers").exists()
    eventually(lambda: all(job["status"] != "running" for job in json.loads(demo_api("jobs/"))["results"]))
    reports = {path: demo_api(path) for path in REPORTS}

    backup = tmp_path / "backup.zip"
    api.send(range(5))
    process = separate.start("backup", backup)
    for sent in count(5, 5):
        api.send(range(sent, sent + 5))
        if process.poll() is not None:
            break
    assert process.returncode == 0, process.stdout.read()
    assert backup.stat().st_mode & 0o077 == 0
    assert "never overwrites" in separate.run("restore", backup, status=1)

    with Home() as home:
        home.run("restore", backup)
        assert "with a new key: 1." in home.run("rotate_encryption_key")
        assert keys_of(home).isdisjoint(keys_of(separate))
        up = home.up()
        assert {path: demo_api.at(up.url)(path) for path in REPORTS} == reports
        # The snapshot may fall between the requests of one batch, so its last five rows may be unfinished.
        restored = api.at(up.url).rows()
        assert 5 < len(restored) <= sent + 5
        assert restored[:-5] == api.rows()[: len(restored) - 5]
        assert home.run("shell", "--no-imports", "-c", READ_SECRET).strip() == "the-provider-key"

        up.kill()
        eventually(lambda: not home.processes())


def keys_of(home):
    return set(json.loads((home.path / "secrets.json").read_text())["encryption_keys"])
