"""A project's settings. Each package owns some top-level keys of the project file as a Section."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import uuid4

from django.db import transaction
from pydantic import ValidationError

from tenancy.activity import log_activity
from tenancy.blocks import Block, describe_mistakes, ignored, refusal_of, unsupported_keys
from tenancy.models import Member, Project
from tenancy.secret_store import expand

CACHE_SIZE = 2000
_cache: dict[tuple[type, Any], Any] = {}


@dataclass
class ConfigChange:
    """Who is changing a project's settings, and what they should be told."""

    project: Project
    actor: Member | None
    # The shell's environment when the operator runs load_project; None for anything a tenant does.
    environ: Mapping[str, str] | None = None
    warnings: list[str] = field(default_factory=list)
    # The top-level keys that were sent. A section's other keys are as they were stored.
    keys: frozenset[str] = frozenset()

    @property
    def by_operator(self) -> bool:
        return self.environ is not None

    def expand(self, text: str, *, sent_to: str | None = "") -> str:
        """`text` with each `${NAME}` replaced, as `secret_store.expand` does. Raises UnsetVariable."""
        return expand(text, self.project.organisation, self.environ or {}, sent_to)


class Section(Block):
    """Its fields are top-level keys of the project file, and all have defaults. Add it to `sections`."""

    @classmethod
    def of(cls, project: Project) -> Self:
        """The project's settings, validated once per revision and process."""
        key = (cls, project.config_revision)
        if (section := _cache.get(key)) is None:
            if len(_cache) >= CACHE_SIZE:
                _cache.clear()
            section = _cache[key] = cls._read(project.config)
        return section

    @classmethod
    def _read(cls, config: Mapping[str, Any]) -> Self:
        return cls.model_validate({key: config[key] for key in cls.model_fields if key in config})

    def to_store(self, change: ConfigChange) -> Self:
        """What to store in place of this, such as a copy whose keys have moved to encrypted rows.

        It may raise Refused. `Other.of(change.project)` gives the new settings of earlier sections.
        """
        return self

    def stored(self, change: ConfigChange, previous: Self) -> None:
        """React to the new settings. Called on every change of any section, in its transaction."""


# In the order of the packages, which is the order in which they are stored.
sections: list[type[Section]] = []


@transaction.atomic
def update_config(
    project: Project,
    values: Mapping[str, Any],
    *,
    actor: Member | None,
    environ: Mapping[str, str] | None = None,
    replace: bool = False,
) -> list[str]:
    """Set top-level keys, or with `replace` all of them, and return warnings. A mistake changes nothing."""
    latest = Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    previous = {section: section.of(latest) for section in sections}
    change = ConfigChange(project, actor, environ, keys=frozenset(values))
    validated = _validate({**({} if replace else latest.config), **values}, change)
    try:
        project.config = latest.config
        for section in validated:
            _put(project, section.to_store(change))
        if project.config == latest.config:
            project.config_revision = latest.config_revision
        else:
            project.save(update_fields=["config", "config_revision"])
            keys = [
                key
                for key in latest.config | project.config
                if project.config.get(key) != latest.config.get(key)
            ]
            log_activity(project, actor, "settings.changed", f"Changed {', '.join(keys)}")
        for kind in sections:
            kind.of(project).stored(change, previous[kind])
    except BaseException:
        project.config, project.config_revision = latest.config, latest.config_revision
        raise
    return change.warnings


def _validate(config: Mapping[str, Any], change: ConfigChange) -> list[Section]:
    validated, mistakes = [], []
    for section in sections:
        try:
            validated.append(section._read(config))
        except ValidationError as error:
            mistakes += describe_mistakes(error)
    if mistakes:
        raise refusal_of("The project's configuration", mistakes)
    known = [key for section in sections for key in section.model_fields]
    harmless = {key for section in sections for key in section.harmless_keys}
    change.warnings += [
        ignored(key, key, known) for key in config if key not in known and key not in harmless
    ]
    change.warnings += [warning for section in validated for warning in unsupported_keys(section)]
    return validated


def _put(project: Project, section: Section) -> None:
    others = {key: value for key, value in project.config.items() if key not in type(section).model_fields}
    own = without_unsupported(section).model_dump(mode="json", by_alias=True, exclude_unset=True)
    project.config, project.config_revision = others | own, uuid4()


def without_unsupported(value: Any) -> Any:
    """Unsupported keys are not stored: nobody has checked them for secrets."""
    if isinstance(value, Block):
        kept = {name: without_unsupported(getattr(value, name)) for name in type(value).model_fields}
        return type(value).model_construct(value.model_fields_set & kept.keys(), **kept)
    if isinstance(value, dict):
        return {key: without_unsupported(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(without_unsupported(child) for child in value)
    return value
