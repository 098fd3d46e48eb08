"""Remembering counts and reports that are slow to work out, which only a large project has."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from django.core.cache import cache
from redis import RedisError

from tenancy.models import Project

T = TypeVar("T")

MANY_ROWS = 20_000
LONGEST_SECONDS = 60
SECONDS_KEPT_PER_SECOND_SPENT = 100


def remembered_if_large(project: Project, name: str, work: Callable[[], T], *, size: Callable[[T], int]) -> T:
    """`work()`, at most a minute old. A result over few rows, as `size` counts them, is always fresh."""
    key = f"memo:{project.pk}:{project.config_revision}:{name}"
    with suppress(RedisError):
        if (known := cache.get(key)) is not None:
            return known
    started = time.monotonic()
    result = work()
    spent = time.monotonic() - started
    if size(result) >= MANY_ROWS:
        with suppress(RedisError):
            cache.set(key, result, min(LONGEST_SECONDS, 1 + spent * SECONDS_KEPT_PER_SECOND_SPENT))
    return result
