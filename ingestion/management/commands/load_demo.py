from argparse import ArgumentParser
from typing import Any

from ingestion.demo.load import load_demo
from tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Create a project of simulated traces, labels and verdicts. Safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--org", default="demo", help="The organisation's short name.")
        parser.add_argument("--project", default="support-agent", help="The project's short name.")

    def handle(self, *args: Any, **options: Any) -> None:
        project, created = load_demo(options["org"], options["project"])
        if options["verbosity"]:
            self.stdout.write(
                f"{project.name} is {'now' if created else 'already'} at {project.url('overview')}"
            )
