import os

os.environ.setdefault("ASSAY_SECRET_KEY", "only-for-tests")
os.environ.setdefault("ASSAY_ENCRYPTION_KEYS", "only-for-tests")
os.environ.setdefault("DATABASE_URL", "postgres:///assay")
os.environ.setdefault("REDIS_URL", "redis://localhost")

from config.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
