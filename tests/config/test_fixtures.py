from django.core.cache import cache
from django.db import connection

from config.celery import app


def test_tests_get_a_real_database_and_cache(db):
    cache.set("answer", 42)
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_database()")
        assert cursor.fetchone() == ("test",)
    assert cache.get("answer") == 42


def test_a_killed_worker_can_be_started_again(worker, beat):
    assert app.control.ping(timeout=10, limit=1)
    worker.kill()
    assert not app.control.ping(timeout=0.2)
    worker.start()
    assert app.control.ping(timeout=10, limit=1)
