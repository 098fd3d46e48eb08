"""Settings that depend on where Assay runs, read from the environment."""

import environ
from psycopg.conninfo import conninfo_to_dict

from config.home import home_folder, read_secrets
from config.servers.embedded import Servers

env = environ.Env()

ASSAY_HOME = home_folder()
_embedded = Servers(ASSAY_HOME)

DEBUG = False
SECRET_KEY = env.str("ASSAY_SECRET_KEY", "") or read_secrets(ASSAY_HOME)["secret_key"]
ENCRYPTION_KEYS = env.list("ASSAY_ENCRYPTION_KEYS", default=[]) or read_secrets(ASSAY_HOME)["encryption_keys"]
ALLOWED_HOSTS = ["localhost", "127.0.0.1"]

DATABASE_URL = env.str("DATABASE_URL", "") or _embedded.database_url
_database = conninfo_to_dict(DATABASE_URL)
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname", "assay"),
        **{name.upper(): _database.pop(name, "") for name in ("user", "password", "host", "port")},
        "OPTIONS": _database,
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
}

REDIS_URL = env.str("REDIS_URL", "") or _embedded.redis_url
CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}}
CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
