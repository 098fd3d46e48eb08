import re
import signal
import socket

import pytest
import requests

from tests.config.homes import Home, eventually, is_healthy


@pytest.fixture
def home():
    with Home() as home:
        yield home


def log_in(url, said):
    username, password = re.findall(r"(?:Username|Password) +(\S+)", said)
    browser = requests.Session()
    form = browser.get(f"{url}/admin/", headers={"Accept": "text/html"})
    fields = {"login": username, "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    return browser.post(form.url, fields, allow_redirects=False)


def test_up_serves_survives_kills_and_leaves_nothing_behind(home):
    up = home.up()
    parts = requests.get(f"{up.url}/healthz").json()
    assert parts == {"database": True, "redis": True, "worker": True, "beat": True}
    assert requests.get(f"{up.url}/static/assay/tokens.css").status_code == 200
    assert "sessionid" in log_in(up.url, up.said).cookies
    secrets = home.path / "secrets.json"
    assert secrets.stat().st_mode & 0o077 == 0
    generated = secrets.read_text()

    # A child of PostgreSQL's that is stuck would keep a new server from starting.
    home.part("servers/postgres/postmaster.pid").children()[0].suspend()
    # With Valkey go the marks that worker and beat have left, so only their successors can pass.
    for name in ("web", "worker", "beat", "servers/valkey", "servers/postgres/postmaster"):
        home.part(f"{name}.pid").kill()
    eventually(lambda: is_healthy(up.url))

    for process in home.processes():
        process.suspend()
    for process in home.processes():
        process.kill()
    again = home.up(port=up.url.rpartition(":")[2])
    assert is_healthy(up.url)
    assert secrets.read_text() == generated
    assert "Password  " not in again.said  # It has been used.

    again.send_signal(signal.SIGTERM)
    assert again.wait(60) == 0
    assert home.processes() == []


def test_a_busy_port_is_explained_before_anything_starts(home):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        said = home.run("up", "--port", port, status=1)
    assert f"port {port}" in said and "already in use" in said and "--port" in said
    assert not (home.path / "servers").exists()


def test_a_failed_download_says_what_to_try(home):
    channel = f"file://{home.path}/no-channel"
    said = home.run(
        "up", "--port", 0, status=1, ASSAY_CACHE=f"{home.path}/cache", ASSAY_CONDA_CHANNEL=channel
    )
    assert "Could not download PostgreSQL and Valkey" in said and "DATABASE_URL" in said
