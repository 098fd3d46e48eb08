import os
from argparse import ArgumentParser
from itertools import chain
from pathlib import Path
from typing import Any

from ingestion.imports.importer import import_path
from ingestion.imports.printing import print_reports
from ingestion.projects.load import ProjectFile
from ingestion.projects.potato import PotatoState
from tenancy.commands import ProjectCommand
from tenancy.scopes import project_scope


class Command(ProjectCommand):
    help = "Create or update a project from a YAML file, and import its data and labels. Safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("config", type=Path, help="A project file in Potato's format.")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        file = ProjectFile(options["config"])
        project, warnings = file.apply(options["org"], options["project"], os.environ)
        for warning in warnings:
            self.stderr.write(f"Warning: {warning}", self.style.WARNING)
        with project_scope(project):
            data = ((path, import_path(project, path, mapping)) for path, mapping in file.data_files)
            print_reports(self.stdout, chain(data, PotatoState(file, project).load()))
        # Looking the route up would import every view, which takes longer than loading a small project.
        self.stdout.write(f"{project.name} is at /admin/p/{project.organisation.slug}/{project.slug}/")
