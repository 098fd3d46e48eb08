from argparse import ArgumentParser
from typing import Any

from tenancy.commands import ProjectCommand
from tenancy.keys import KEY_ROLES, create_key
from tenancy.members import members_named


class Command(ProjectCommand):
    help = "Print a new API key for a project. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--role", required=True, choices=[role.value for role in KEY_ROLES])
        parser.add_argument("--user", help="The member that the key acts as, who is created if need be.")

    def handle(self, *args: Any, **options: Any) -> None:
        with self.open_project(options) as project:
            name = options["user"]
            member = members_named(project.organisation, [name])[name] if name else None
            self.stdout.write(create_key(project, options["role"], member=member)[1])
