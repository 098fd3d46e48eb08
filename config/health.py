"""Whether each part answers. Workers and beat leave a mark in Redis every two seconds."""

from contextlib import suppress
from typing import Any

from celery.beat import Scheduler
from celery.signals import heartbeat_sent
from django.db import Error as DatabaseError
from redis import RedisError

from tenancy.ratelimit import redis_client
from tenancy.sql import fetch

MARK_SECONDS = 15


def _mark(service: str) -> None:
    with suppress(RedisError):
        redis_client().set(f"assay:alive:{service}", 1, ex=MARK_SECONDS)


@heartbeat_sent.connect
def _mark_worker(**_: Any) -> None:
    _mark("worker")


class ReportingScheduler(Scheduler):
    """The schedule is a few short intervals, so it is kept in memory and not in a file."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        _mark("beat")
        return super().tick(*args, **kwargs)


def database_answers() -> bool:
    try:
        return fetch("SELECT true")[0][0]
    except DatabaseError:
        return False


def all_parts() -> dict[str, bool]:
    parts = {"database": database_answers(), "redis": False, "worker": False, "beat": False}
    with suppress(RedisError):
        worker, beat = (redis_client().exists(f"assay:alive:{service}") for service in ("worker", "beat"))
        parts |= {"redis": True, "worker": bool(worker), "beat": bool(beat)}
    return parts
