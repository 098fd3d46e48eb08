import json
import logging
import runpy
import sys

import pytest
from django.test import RequestFactory
from django.urls import ResolverMatch

from config.home import StartupError, new_secret
from config.logs import JSONFormatter
from tests.config.homes import Home


@pytest.fixture
def deployed(monkeypatch):
    def read(**environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(sys.modules["config.settings.deployment"].__file__)

    return read


def test_the_deployment_check_is_clean_behind_a_tls_proxy():
    with Home() as home:
        said = home.run("check", "--deploy", "--fail-level=WARNING", ASSAY_URL="https://assay.example.com")
    assert "no issues (0 silenced)" in said


def test_a_tls_proxy_is_believed_and_probes_pass_it_by(db, client, settings, deployed):
    values = deployed(ASSAY_URL="https://Assay.example.com/")
    for name in values:
        if name.startswith(("SECURE_", "CSRF_", "ALLOWED_")):
            setattr(settings, name, values[name])
    host = {"Host": "assay.example.com"}
    assert client.get("/api/docs/", headers=host)["Location"] == "https://assay.example.com/api/docs/"
    page = client.get("/api/docs/", headers=host | {"X-Forwarded-Proto": "https"})
    assert page.cookies["csrftoken"]["secure"] and "Strict-Transport-Security" in page
    assert (
        client.get("/api/docs/", headers={"Host": "other.example", "X-Forwarded-Proto": "https"}).status_code
        == 400
    )
    assert client.get("/healthz/web", headers={"Host": "web-1"}).json() == {"database": True}


def test_the_embedded_database_has_room_for_every_thread(deployed):
    assert deployed(ASSAY_WEB_PROCESSES="8")["EMBEDDED_SERVERS"].max_connections > 8 * 16 + 34 + 10


def test_servers_and_mail_come_from_their_urls(deployed):
    values = deployed(
        DATABASE_URL="postgres://ann:p%40ss@db.example:6543/traces?sslmode=require",
        REDIS_URL="rediss://cache.example/2",
        EMAIL_URL="smtp+tls://bot%40example.com:p%2Fss@mail.example:587",
    )
    database = values["DATABASES"]["default"]
    assert [database[key] for key in ("USER", "PASSWORD", "HOST", "PORT", "NAME")] == [
        "ann", "p@ss", "db.example", "6543", "traces",
    ]  # fmt: skip
    assert database["OPTIONS"]["sslmode"] == "require"
    assert values["CELERY_BROKER_USE_SSL"] == {"ssl_cert_reqs": "required"}
    assert not values["EMBEDDED_SERVERS"].postgres and not values["EMBEDDED_SERVERS"].valkey
    mail = [values[f"EMAIL_{key}"] for key in ("HOST_USER", "HOST_PASSWORD", "HOST", "PORT", "USE_TLS")]
    assert mail == ["bot@example.com", "p/ss", "mail.example", 587, True]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://ann:hunter2@db/traces"),
        ("DATABASE_URL", "postgresql://ann:hunter2%@db/traces"),
        ("REDIS_URL", "cache:6379"),
        ("ASSAY_URL", "assay.example.com"),
        ("ASSAY_URL", "https://example.com/assay"),
        ("ASSAY_WEB_PROCESSES", "0"),
        ("ASSAY_LOG_LEVEL", "loud"),
    ],
)
def test_a_bad_setting_is_named_without_its_password(deployed, name, value):
    with pytest.raises(StartupError, match=name) as refusal:
        deployed(**{name: value})
    assert "hunter2" not in str(refusal.value)


def logged(message, **extra):
    return JSONFormatter().format(
        logging.makeLogRecord({"msg": message, "levelname": "ERROR", "name": "x", **extra})
    )


@pytest.mark.parametrize(
    "text",
    [
        "assay_{}",
        "sk-proj-{}",
        "Authorization: Bearer {}",
        "redis://:{}@cache:6379",
        "user=ann password={} port=1",
    ],
)
def test_logs_hide_secrets_in_messages_and_exceptions(text):
    secret = "5e" * 32
    error = ValueError(text.format(secret))
    line = logged(f"Failed: {error}", exc_info=(ValueError, error, None))
    assert secret not in line
    assert "[hidden]" in json.loads(line)["exception"]


def test_logs_name_the_route_and_not_the_token_in_the_path():
    token = new_secret()
    request = RequestFactory().get(f"/invitations/{token}/?code={token}")
    request.resolver_match = ResolverMatch(print, (), {"token": token}, route="invitations/<token>/")
    line = logged(f"Internal Server Error: {request.path}", request=request, status_code=500)
    assert token not in line
    assert json.loads(line).items() >= {"route": "/invitations/<token>/", "status": 500}.items()
