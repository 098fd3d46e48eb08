"""Production's settings, pointed at a throwaway home. Importing them starts and creates nothing."""

import os
import secrets

_inherited = {"ASSAY_CACHE", "ASSAY_CONDA_CHANNEL", "ASSAY_SERVER_USER"}
for _name in list(os.environ):
    if _name.startswith("ASSAY_") and not _name.startswith("ASSAY_TEST_") and _name not in _inherited:
        del os.environ[_name]

os.environ.update(
    # ASSAY_TEST_HOME is how a test's subprocesses find its servers. TMPDIR may be too long for a socket.
    ASSAY_HOME=os.environ.get("ASSAY_TEST_HOME") or f"/tmp/assay-test-{secrets.token_hex(6)}",
    ASSAY_SECRET_KEY="only-for-tests",
    ASSAY_ENCRYPTION_KEYS="only-for-tests",
    DATABASE_URL="",
    REDIS_URL="",
    EMAIL_URL="",
    ASSAY_LOG_FORMAT="text",
    ASSAY_LOG_LEVEL="warning",
)

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

DATABASES["default"] |= {"NAME": "test", "TEST": {"NAME": "test"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
