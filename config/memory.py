"""Giving memory back to the system."""

import ctypes
import gc
import os
import platform
import threading
from functools import cache

import psutil
from celery.signals import task_postrun, task_prerun
from django.core.signals import request_finished, request_started
from django.db import connection

M_MMAP_THRESHOLD = -3
M_TRIM_THRESHOLD = -1
# A request or a task that leaves its process this much larger is cleared up after.
GROWTH_BYTES = 16 * 1024 * 1024
_LET_GO_SECONDS = 0.2

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_process = cache(psutil.Process)
_work = threading.local()


def free_blocks_over(size: int) -> None:
    """Left to itself, glibc keeps each thread's large blocks for good."""
    if _glibc:
        _glibc.mallopt(M_MMAP_THRESHOLD, size)
        _glibc.mallopt(M_TRIM_THRESHOLD, size)


def clear_up_after_large_requests() -> None:
    request_started.connect(_note_size)
    request_finished.connect(_clear_up)


def clear_up_after_large_tasks() -> None:
    task_prerun.connect(_note_size)
    task_postrun.connect(_clear_up)


def _resident() -> int:
    return _process(os.getpid()).memory_info().rss


def _note_size(**_: object) -> None:
    _work.resident = _resident()


def _clear_up(**_: object) -> None:
    if _resident() - _work.resident < GROWTH_BYTES:
        return
    # A connection's buffers stay as large as the largest statement and result that it has carried.
    connection.close()
    # The server still holds the reply, and with it the request.
    threading.Timer(_LET_GO_SECONDS, _give_back).start()


def _give_back() -> None:
    gc.collect()
    if _glibc:
        _glibc.malloc_trim(0)
