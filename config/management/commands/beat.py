from typing import Any

from config import services
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Wake the workers for periodic and unfinished work. One is enough, and a second does no harm."

    def handle(self, *args: Any, **options: Any) -> None:
        services.run_beat()
