"""The per-organisation limit on requests, counted in Redis so that all web processes share it."""

import time
from functools import cache

import redis
from django.conf import settings

from tenancy.errors import TooManyRequests
from tenancy.models import Organisation


@cache
def _client(broker_url: str) -> redis.Redis:
    # Celery and redis-py spell a Unix socket's URL differently.
    url = broker_url.replace("redis+socket://", "unix://").replace("virtual_host=", "db=")
    return redis.Redis.from_url(url, socket_timeout=1, socket_connect_timeout=1, retry=None)


def redis_client() -> redis.Redis:
    return _client(settings.CELERY_BROKER_URL)


def count_request(organisation: Organisation, number: int = 1) -> None:
    minute, second = divmod(int(time.time()), 60)
    name = f"assay:requests:{organisation.pk}:{minute}"
    try:
        requests = redis_client().incr(name, number)
        if requests == number:
            redis_client().expire(name, 120)
    except redis.RedisError:
        # Traces and labels matter more than the limit, and they need only PostgreSQL.
        return
    if requests > organisation.max_requests_per_minute:
        limit = organisation.max_requests_per_minute
        raise TooManyRequests(
            f"{organisation.name} is over its limit of {limit:,} requests a minute.",
            retry_after=60 - second,
        )
