import gc

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        from django.contrib.sessions.backends.db import SessionStore

        from config.celery import app
        from jobs.runner import every

        # A batch of traces is tens of thousands of objects, which the default of 700 would scan many times.
        # Much more would let cycles hold on to payloads for too long.
        gc.set_threshold(10_000)
        # Shared tasks bind to the default Celery app, in web processes too.
        app.set_default()
        every(3600, SessionStore.clear_expired)
