from django.core.cache import cache
from django.db import connection

from tests.config.homes import eventually


def test_tests_get_a_real_database_and_cache(db):
    cache.set("answer", 42)
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_database()")
        assert cursor.fetchone() == ("test",)
    assert cache.get("answer") == 42


def test_a_killed_worker_can_be_started_again(worker, beat, valkey):
    def has_run_a_tick():
        return valkey.keys("assay:periodic:*")

    eventually(has_run_a_tick)
    worker.kill()
    valkey.flushall()
    eventually(lambda: valkey.llen("celery"))
    assert not has_run_a_tick()
    worker.start()
    eventually(has_run_a_tick)
