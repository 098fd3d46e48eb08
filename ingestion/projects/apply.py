"""Applying a project file's settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator, model_validator

from tenancy.blocks import Block, parse, unsupported_keys
from tenancy.errors import Refused
from tenancy.models import Member, Project
from tenancy.sections import update_config
from tenancy.yaml_text import read_yaml


class DataFile(Block):
    path: str = Field(min_length=1)
    encoding: str = ""
    sheet: str = ""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data


class LocalKeys(Block):
    """The keys that are about the operator's machine. They are acted on once and never stored."""

    task_dir: str = "."
    data_files: tuple[DataFile, ...] = ()
    data_directory: str = ""
    output_annotation_dir: str = ""
    # Named here so that each of its keys gets a warning of its own.
    user_config: Block = Block()

    @field_validator("data_files", mode="before")
    @classmethod
    def _one_file_alone(cls, files: Any) -> Any:
        return [files] if isinstance(files, str | Mapping) else files

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "LocalKeys":
        return parse(cls, {key: config.get(key) for key in cls.model_fields}, what="The project file")


def read_project_file(source: str | bytes) -> dict[str, Any]:
    if not isinstance(config := read_yaml(source), dict):
        raise Refused("The project file should be keys and values, such as `annotation_task_name: Review`.")
    return config


def apply_config(
    project: Project,
    config: Mapping[str, Any],
    *,
    actor: Member | None,
    environ: Mapping[str, str] | None = None,
) -> list[str]:
    """Replace all of the project's settings, and return warnings."""
    warnings = list(unsupported_keys(LocalKeys.of(config)))
    settings = {key: value for key, value in config.items() if key not in LocalKeys.model_fields}
    before = project.config
    warnings = update_config(project, settings, actor=actor, environ=environ, replace=True) + warnings
    if reset := [key for key in before if before[key] and key not in project.config and key not in config]:
        warnings.append(
            f"These settings are not in the file and went back to their defaults: {', '.join(reset)}."
        )
    return warnings


def apply_project_text(project: Project, text: str, *, actor: Member | None) -> list[str]:
    """Apply a tenant's YAML, and return warnings. It reads none of the server's files or environment."""
    config = read_project_file(text)
    warnings = apply_config(project, config, actor=actor)
    return warnings + [
        f"{key} names files, which only load_project can read. Upload them on the Import page."
        for key in ("data_files", "data_directory")
        if config.get(key)
    ]
