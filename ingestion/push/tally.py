"""Counts of what was pushed, for the Connect page. They are kept in Redis, and start again if it is wiped."""

import time
from contextlib import suppress
from datetime import datetime

import redis
from django.utils.encoding import force_str
from pydantic import BaseModel

from tenancy.models import Project
from tenancy.ratelimit import redis_client


class PushTally(BaseModel):
    received: int = 0
    processed: int = 0
    errors: int = 0
    last_received: datetime | None = None
    last_error: str = ""
    last_error_at: datetime | None = None


_COUNT = """
redis.call('HINCRBY', KEYS[1], 'processed', ARGV[1])
redis.call('HSET', KEYS[1], 'last_received', ARGV[3])
if ARGV[2] ~= '0' then
    redis.call('HINCRBY', KEYS[1], 'errors', ARGV[2])
    redis.call('HSET', KEYS[1], 'last_error', ARGV[4], 'last_error_at', ARGV[3])
end
"""


def count(project: Project, processed: int, errors: int = 0, reason: str = "") -> None:
    with suppress(redis.RedisError):
        redis_client().eval(_COUNT, 1, _name(project), processed, errors, time.time(), reason[:300])


def tally_of(project: Project) -> PushTally:
    try:
        stored = redis_client().hgetall(_name(project))
    except redis.RedisError:
        stored = {}
    tally = PushTally.model_validate({force_str(key): force_str(stored[key]) for key in stored})
    tally.received = tally.processed + tally.errors
    return tally


def _name(project: Project) -> str:
    return f"assay:pushed:{project.pk}"
