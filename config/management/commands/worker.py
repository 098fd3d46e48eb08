from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from config import services


class Command(BaseCommand):
    help = "Do the background work. Run as many as you need."
    requires_system_checks: Any = []

    def handle(self, *args: Any, **options: Any) -> None:
        services.run_worker(settings.WORKER_SLOTS)
