from typing import Any

from django.core.management import BaseCommand

from config import services


class Command(BaseCommand):
    help = "Wake the workers for periodic and unfinished work. One is enough, and a second does no harm."
    requires_system_checks: Any = []

    def handle(self, *args: Any, **options: Any) -> None:
        services.run_beat()
