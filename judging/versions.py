"""Prompt versions, which never change, and the one that is current for each scheme."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from annotation.schemes.base import quote
from annotation.settings import TaskSettings
from judging import extensions
from judging.connections import ModelSettings, NoModel
from judging.models import CurrentVersion, Origin, PromptVersion
from judging.prompts import HALF_BASIS, basis_of, display_hash, fingerprint
from judging.settings import MAX_RUBRIC_LENGTH, JudgeSettings
from judging.signals import refresh_signals
from tenancy.activity import log_activity
from tenancy.errors import NotFound, Refused
from tenancy.models import Member, Project
from tenancy.text import clean_text


def public_id_of(identity: Any) -> str:
    return f"v_{fingerprint(identity)[:10]}"


def get_version(
    project: Project,
    scheme: str,
    *,
    rubric: str = "",
    examples: Sequence[Mapping[str, Any]] = (),
    reverse: bool = False,
    prompt: str = "",
    model: ModelSettings | None = None,
    private: bool = False,
    origin: str = Origin.EDIT,
    author: Member | None = None,
    note: str = "",
    parent: PromptVersion | None = None,
    learned_from: Iterable[int] = (),
) -> PromptVersion:
    """The version that asks exactly this, made if it is new. The model is the project's unless given."""
    task = TaskSettings.of(project)
    if (model := model or JudgeSettings.of(project).model) is None:
        raise NoModel(project)
    if max(len(rubric), len(prompt)) > MAX_RUBRIC_LENGTH:
        raise Refused(f"A rubric or a prompt can have at most {MAX_RUBRIC_LENGTH:,} characters.")
    identity = {
        "scheme": scheme,
        "rubric": _as_typed(rubric),
        "prompt": _as_typed(prompt),
        "reverse": reverse,
        "model": model.identity,
        "basis": basis_of(task.scheme(scheme), task),
        "private": private,
    }
    shown = [[example["text"], example["label"], example.get("note") or ""] for example in examples]
    learned = {*learned_from, *(example["item"] for example in examples if example.get("item"))}
    version, _ = PromptVersion.objects.get_or_create(
        project=project,
        public_id=public_id_of([identity, shown]),
        defaults={
            **identity,
            "judge": model.model,
            "examples": list(examples),
            "origin": origin,
            "author": author,
            "note": clean_text(note),
            "parent": parent,
            "learned_from": sorted(learned),
        },
    )
    version.project = project
    return version


def _as_typed(text: str) -> str:
    """Browsers send CRLF and YAML blocks end in a line break. Neither makes another version."""
    return clean_text(text).replace("\r\n", "\n").strip()


def model_of(version: PromptVersion) -> ModelSettings:
    return ModelSettings.model_validate(version.model)


def vary(version: PromptVersion, **changes: Any) -> PromptVersion:
    """A version like this one, under today's scheme and display, apart from `get_version`'s keywords."""
    # Examples that were written out under another display may hold fields that are hidden now.
    same_display = version.basis.endswith(display_hash(TaskSettings.of(version.project)))
    same = {
        "rubric": version.rubric,
        "examples": version.examples if same_display else [],
        "reverse": version.reverse,
        "prompt": version.prompt,
        "model": None if version.imported else model_of(version),
        "private": version.private,
        "parent": version,
    }
    learned = [*version.learned_from, *changes.pop("learned_from", ())]
    return get_version(version.project, version.scheme, **same | changes, learned_from=learned)


def is_outdated(version: PromptVersion, project: Project) -> bool:
    """Whether its scheme, the display or an example has changed, so that it cannot ask what it did."""
    task = TaskSettings.of(project)
    return version.basis != basis_of(task.scheme(version.scheme), task)


def runnable(version: PromptVersion, project: Project) -> PromptVersion:
    """The version itself, or its successor under today's scheme and display."""
    if version.imported:
        raise Refused(f"The verdicts of {quote(version.judge)} were imported, so it cannot be run here.")
    if not is_outdated(version, project):
        return version
    version.project = project
    return vary(version, origin=version.origin, note="The scheme, the display or an example changed.")


def working_version(
    project: Project, scheme: str, *, rubric: str | None = None, author: Member | None = None
) -> PromptVersion:
    """What a run uses: the current version, or the project file's if that one cannot be run."""
    settings = JudgeSettings.of(project)
    if settings.model is None:
        raise NoModel(project)
    current, few_shot = current_version(project, scheme), settings.judge_alignment.few_shot
    own = current if current and not current.imported else None
    changes: dict[str, Any] = {}
    if few_shot.enabled and (own is None or (own.origin == Origin.CONFIG and not own.examples)):
        asked = TaskSettings.of(project).scheme(scheme)
        for pick in extensions.example_pickers:
            if examples := pick(project, asked, few_shot.max_examples):
                changes = {"examples": examples, "origin": Origin.FEW_SHOT}
    if rubric is not None:
        changes |= {"rubric": rubric, "origin": Origin.EDIT, "author": author}
    if own:
        return vary(own, **changes) if changes else runnable(own, project)
    configured = settings.judge_alignment.rubric(scheme) or (current.rubric if current else "")
    changes = {"rubric": configured, "origin": Origin.CONFIG, **changes}
    return get_version(project, scheme, **changes)


def current_versions(project: Project) -> dict[str, PromptVersion]:
    versions = {version.scheme: version for version in PromptVersion.objects.filter(currency__isnull=False)}
    for version in versions.values():
        version.project = project
    return versions


def current_version(project: Project, scheme: str) -> PromptVersion | None:
    if version := PromptVersion.objects.filter(currency__scheme=scheme).first():
        version.project = project
    return version


def listed_versions(project: Project, scheme: str | None = None) -> QuerySet[PromptVersion]:
    versions = PromptVersion.objects.filter(project=project, private=False).exclude(origin=Origin.PROBE)
    return (versions if scheme is None else versions.filter(scheme=scheme)).order_by("pk")


def version_named(public_id: str) -> PromptVersion:
    version = PromptVersion.objects.filter(public_id=clean_text(public_id), private=False).first()
    if version is None:
        raise NotFound(f"The project has no prompt version {quote(public_id)}.")
    return version


def judges(project: Project, scheme: str) -> dict[str, PromptVersion]:
    """Each judge's version: the current one if it is theirs, else their latest."""
    current_last = F("currency__id").asc(nulls_first=True)
    return {
        version.judge: version for version in listed_versions(project, scheme).order_by(current_last, "pk")
    }


@transaction.atomic
def make_current(version: PromptVersion, actor: Member | None) -> None:
    if version.private:
        raise Refused("A study's version cannot be current.")
    project = version.project
    if CurrentVersion.objects.filter(version=version).exists():
        return
    CurrentVersion.objects.update_or_create(
        project=project, scheme=version.scheme, defaults={"version": version}
    )
    log_activity(project, actor, "rubric.current", f"Made {version} the current version of {version.scheme}")
    refresh_signals(version)
    for listener in extensions.current_changed:
        listener(project, version)


def forget_examples(project: Project, items: Sequence[int]) -> None:
    """Take deleted items' text out of versions. These keep their verdicts, and a successor runs instead."""
    deleted = set(items)
    for version in PromptVersion.objects.filter(project=project).exclude(examples=[]):
        kept = [example for example in version.examples if example.get("item") not in deleted]
        if kept != version.examples:
            version.examples, version.basis = kept, f"outdated{version.basis[-HALF_BASIS:]}"
            version.save(update_fields=["examples", "basis"])


def follow_settings(project: Project, previous: JudgeSettings, *, actor: Member | None) -> None:
    """Carry what changed in the project file into each current version, and leave the rest of it."""
    settings = JudgeSettings.of(project)
    if settings.model is None:
        return
    now, before = settings.judge_alignment, previous.judge_alignment
    asked = {scheme.name for scheme in TaskSettings.of(project).annotation_schemes if scheme.judgeable}
    for scheme, current in current_versions(project).items():
        changes: dict[str, Any] = {}
        if now.rubric(scheme) != before.rubric(scheme):
            changes["rubric"] = now.rubric(scheme)
        if now.few_shot != before.few_shot and current.origin == Origin.FEW_SHOT:
            changes["examples"] = []
        # Imported verdicts stay in the reports until the new model has some of its own.
        if not current.imported and (
            not previous.model or previous.model.identity != settings.model.identity
        ):
            changes["model"] = settings.model
        if scheme in asked and (changes or (not current.imported and is_outdated(current, project))):
            make_current(vary(current, **changes, origin=Origin.CONFIG, author=actor), actor)
