"""Settings that depend on where Assay runs, read from the environment. docs/operations.md lists them."""

import os
import sys
from urllib.parse import urlsplit

import environ
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from config.home import StartupError, home_folder, read_secrets
from config.servers.embedded import Servers


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _list(name: str) -> list[str]:
    return [part.strip() for part in _text(name).split(",") if part.strip()]


def _number(name: str, default: int, least: int = 1) -> int:
    text = _text(name) or str(default)
    if not text.isdecimal() or int(text) < least:
        raise StartupError(f"{name} should be a whole number, at least {least}, not {text!r}.")
    return int(text)


def _choice(name: str, *choices: str) -> str:
    text = _text(name).lower()
    if text and text not in choices:
        raise StartupError(f"{name} should be one of {', '.join(choices)}, not {text!r}.")
    return text


def _url(name: str, *schemes: str) -> str:
    text = _text(name)
    if text and text.partition("://")[0] not in schemes:
        raise StartupError(f"{name} should start with {' or '.join(f'{scheme}://' for scheme in schemes)}.")
    return text


WEB_PROCESSES = _number("ASSAY_WEB_PROCESSES", 2)
WEB_THREADS = _number("ASSAY_WEB_THREADS", 16)
WORKER_SLOTS = _number("ASSAY_WORKER_SLOTS", 2)
WORKER_THREADS = _number("ASSAY_WORKER_THREADS", 32)

ASSAY_HOME = home_folder()
EMBEDDED_SERVERS = Servers(
    ASSAY_HOME,
    postgres=not _text("DATABASE_URL"),
    valkey=not _text("REDIS_URL"),
    # One for each thread and slot, and enough besides for commands and a second worker.
    max_connections=WEB_PROCESSES * WEB_THREADS + WORKER_SLOTS + WORKER_THREADS + 50,
)

DEBUG = False
SECRET_KEY = _text("ASSAY_SECRET_KEY") or read_secrets(ASSAY_HOME)["secret_key"]
KEYS_ARE_IN_HOME = not _list("ASSAY_ENCRYPTION_KEYS")
ENCRYPTION_KEYS = _list("ASSAY_ENCRYPTION_KEYS") or read_secrets(ASSAY_HOME)["encryption_keys"]

PUBLIC_URL = _url("ASSAY_URL", "https", "http").rstrip("/").lower()
_public = urlsplit(PUBLIC_URL)
if _public.path:
    raise StartupError("ASSAY_URL should have no path: Assay needs a host name of its own.")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_list("ASSAY_ALLOWED_HOSTS")]
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    # Under the year that browsers' preload lists ask for, so joining them stays the operator's choice.
    SECURE_HSTS_SECONDS = _number("ASSAY_HSTS_SECONDS", 180 * 24 * 3600, least=0)
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# Logins are throttled by the client's address, which a proxy passes on in X-Forwarded-For.
ALLAUTH_TRUSTED_PROXY_COUNT = _number("ASSAY_PROXY_COUNT", int(_public.scheme == "https"), least=0)

DATABASE_URL = _url("DATABASE_URL", "postgresql", "postgres") or EMBEDDED_SERVERS.database_url
try:
    _database = conninfo_to_dict(DATABASE_URL)
except ProgrammingError:  # Its message would repeat the password.
    raise StartupError("DATABASE_URL should look like postgresql://user:password@host:5432/name.") from None
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname", "assay"),
        **{name.upper(): _database.pop(name, "") for name in ("user", "password", "host", "port")},
        "OPTIONS": {"connect_timeout": 10, **_database, "application_name": "assay"},
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
}

REDIS_URL = _url("REDIS_URL", "redis", "rediss", "unix") or EMBEDDED_SERVERS.redis_url
CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}}
CELERY_BROKER_URL = REDIS_URL
if REDIS_URL.startswith("unix://"):
    CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://").replace("?db=", "?virtual_host=")
if REDIS_URL.startswith("rediss://") and "ssl_cert_reqs" not in REDIS_URL:
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required"}  # Celery's own default checks no certificate.
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None

# A slot that has grown past this is replaced after its task, which gives the memory back.
CELERY_WORKER_MAX_MEMORY_PER_CHILD = 1024 * _number("ASSAY_WORKER_SLOT_MB", 220)

# Without a server nothing is sent. Printing the mail instead would put its links in the log.
EMAIL_CONFIGURED = bool(_url("EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl"))
globals().update(environ.Env.email_url_config(_text("EMAIL_URL") or "dummymail://"))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = _text("ASSAY_FROM_EMAIL") or f"Assay <assay@{_public.hostname or 'localhost'}>"

METRICS_TOKEN = _text("ASSAY_METRICS_TOKEN")

LOG_LEVEL = _choice("ASSAY_LOG_LEVEL", "debug", "info", "warning", "error").upper()
_log_format = _choice("ASSAY_LOG_FORMAT", "json", "text") or ("text" if sys.stderr.isatty() else "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "config.logs.JSONFormatter"}, "text": {"()": "config.logs.TextFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["stderr"], "level": LOG_LEVEL or "INFO"},
    "loggers": {
        "django": {"handlers": [], "level": "NOTSET"},
        # Refusals are in the request log already, and a line for every tick and task says nothing.
        "django.request": {"level": "ERROR"},
        "celery": {"level": "WARNING"},
    },
}
