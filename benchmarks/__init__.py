"""Benchmarks, each run as `python -m benchmarks.NAME`.

Importing this package sets Django up with production's settings and a throwaway home, so a benchmark can
import models at its top and can never touch real data.
"""

import atexit
import os
import shutil
import signal
import tempfile

import django
from django.conf import settings


def _set_up() -> None:
    home = tempfile.mkdtemp(prefix="assay-benchmark-", dir="/tmp")  # TMPDIR may be too long for a socket.
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "ASSAY_URL"):
        os.environ.pop(name, None)
    os.environ.update(ASSAY_HOME=home, DJANGO_SETTINGS_MODULE="config.settings")
    os.environ.setdefault("ASSAY_LOG_LEVEL", "warning")
    os.environ.setdefault("ASSAY_LOG_FORMAT", "text")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the product runs.
    django.setup()


# A test that borrows a function from here keeps its own settings.
if not settings.configured:
    _set_up()
