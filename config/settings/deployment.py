"""Settings that depend on where Assay runs, read from the environment."""

import environ

env = environ.Env()

DEBUG = False
SECRET_KEY = env("ASSAY_SECRET_KEY")
ENCRYPTION_KEYS = env.list("ASSAY_ENCRYPTION_KEYS")
ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
DATABASES = {"default": {**env.db("DATABASE_URL"), "CONN_MAX_AGE": None}}
CELERY_BROKER_URL = env("REDIS_URL")
