from typing import Any

from django.conf import settings

from config import services
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Do the background work. Run as many as you need."

    def handle(self, *args: Any, **options: Any) -> None:
        services.run_worker(settings.WORKER_SLOTS)
