"""Benchmarks, each run as `python -m benchmarks.NAME`.

Importing this package sets Django up with production's settings and a throwaway home, so a benchmark can
import models at its top and can never touch real data.
"""

import atexit
import os
import shutil
import tempfile

import django

# TMPDIR may be too long a path for a socket.
_home = tempfile.mkdtemp(prefix="assay-benchmark-", dir="/tmp")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "ASSAY_URL"):
    os.environ.pop(_name, None)
os.environ.update(ASSAY_HOME=_home, DJANGO_SETTINGS_MODULE="config.settings")
os.environ.setdefault("ASSAY_LOG_LEVEL", "warning")
os.environ.setdefault("ASSAY_LOG_FORMAT", "text")
# As the product runs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
django.setup()
