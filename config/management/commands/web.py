from argparse import ArgumentParser
from typing import Any

from config import services
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Serve pages and the API. Run as many as you need."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 listens on every address.")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        services.run_web(services.listen(host, port))
