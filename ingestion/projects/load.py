"""Loading a project from the operator's disk."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

from django.db import transaction

from ingestion.imports.mapping import FieldMapping
from ingestion.projects.apply import LocalKeys, apply_config, read_project_file
from ingestion.readers.files import SUFFIXES, opened
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.projects import ensure_organisation, ensure_project
from tenancy.scopes import project_scope
from tenancy.yaml_text import MAX_YAML_BYTES


class ProjectFile:
    """A project file whose data files are all there. Reading it changes nothing."""

    def __init__(self, path: Path) -> None:
        with opened(path) as file:
            self.config = read_project_file(file.read(MAX_YAML_BYTES + 1))
        self.keys = LocalKeys.of(self.config)
        self.folder = path.parent
        self.data_files = list(self._data_files())

    @transaction.atomic
    def apply(self, org: str, slug: str, environ: Mapping[str, str]) -> tuple[Project, list[str]]:
        """Create or update the project, and give it with the file's warnings. A mistake creates nothing."""
        name = str(self.config.get("annotation_task_name") or "")
        project = ensure_project(ensure_organisation(org), slug, name)
        with project_scope(project):
            return project, apply_config(project, self.config, actor=None, environ=environ)

    def find(self, name: str) -> Path:
        """Paths start from `task_dir`, or else from the project file's folder."""
        places = [self.folder / _as_path(self.keys.task_dir) / _as_path(name), self.folder / _as_path(name)]
        return next((place for place in places if place.exists()), places[0])

    def _data_files(self) -> Iterator[tuple[Path, FieldMapping]]:
        for index, file in enumerate(self.keys.data_files):
            if not (path := self.find(file.path)).is_file():
                raise Refused(
                    f"data_files[{index}]: there is no file {path}. Paths start from task_dir, or from the "
                    "project file's folder."
                )
            yield path, FieldMapping(encoding=file.encoding, sheet=file.sheet)
        if self.keys.data_directory:
            if not (folder := self.find(self.keys.data_directory)).is_dir():
                raise Refused(f"data_directory: there is no folder {folder}.")
            for path in sorted(folder.iterdir()):
                name = path.name.lower().removesuffix(".gz")
                # macOS and Excel leave files of their own beside the real ones.
                if path.is_file() and name.endswith(SUFFIXES) and not name.startswith((".", "~$")):
                    yield path, FieldMapping()


def _as_path(name: str) -> Path:
    return Path(PureWindowsPath(name).as_posix()).expanduser()
