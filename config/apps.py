from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # Shared tasks bind to the default Celery app, in web processes too.
        from config.celery import app

        app.set_default()
