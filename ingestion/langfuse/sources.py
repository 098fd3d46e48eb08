"""Adding, changing, testing and removing a project's Langfuse sources."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotation.settings import TaskSettings
from ingestion.langfuse.client import connect
from ingestion.langfuse.models import LangfuseSource, RemoteTrace, Scan
from ingestion.langfuse.server import LangfuseServer, probe
from ingestion.langfuse.settings import EARLIEST, LangfuseSettings, overlaid
from ingestion.settings import IngestionSettings
from ingestion.spans.scores import ScoreMapping
from jobs.runner import start_job
from tenancy.activity import log_activity
from tenancy.blocks import parse
from tenancy.errors import Conflict, NotFound, Refused
from tenancy.models import Member, Project
from tenancy.secret_store import Replacement, UnsetVariable
from tenancy.sections import ConfigChange, update_config

POLL = "langfuse.poll"
MAX_SOURCES = 20
_TEST_SECONDS = 8


def source_numbered(number: int) -> LangfuseSource:
    if source := LangfuseSource.objects.filter(pk=number).first():
        return source
    raise NotFound("The project has no such source.")


def proposed(source: LangfuseSource | None, changes: Mapping[str, Any]) -> LangfuseSettings:
    """Whole settings, secret key included. A stored key is never used with another address."""
    settings = parse(
        LangfuseSettings, overlaid(source.settings, changes) if source else changes, what="The source"
    )
    if settings.secret_key:
        return settings
    if source is None:
        raise Refused("The secret key is missing. It begins with sk-lf-.")
    if settings.api_url != source.settings.api_url:
        raise Refused("The address has changed, so enter the secret key again.")
    return settings.model_copy(update={"secret_key": source.secret_key})


@transaction.atomic
def save_source(
    project: Project,
    source: LangfuseSource | None,
    changes: Mapping[str, Any],
    *,
    actor: Member | None,
    by_operator: bool = False,
) -> LangfuseSource:
    """Add a source, or change some of its settings. It is polled at once."""
    from tenancy import outbound

    if source:
        source = LangfuseSource.objects.select_for_update(no_key=True).get(pk=source.pk)
    settings = proposed(source, changes)
    outbound.address_of(settings.api_url)
    # Pausing or remapping a source does not vouch for an address that someone else entered.
    if (by_operator or (actor and actor.is_operator)) and changes.get("secret_key"):
        outbound.allow_address(project.organisation, settings.api_url)
    if "scores" in changes:
        _check_verdicts(project, settings)
    others = LangfuseSource.objects.exclude(pk=source.pk if source else 0)
    if any(_identity(other.settings) == _identity(settings) for other in others):
        raise Conflict("Another source of this project has the same address and public key.")
    known: dict[str, Any] = {
        name: True for name in LangfuseSettings.model_fields if name not in ("secret_key", "since")
    }
    known["scores"] = {"__all__": set(ScoreMapping.model_fields)}
    options = settings.model_dump(mode="json", exclude_unset=True, include=known)
    if source is None:
        if others.count() >= MAX_SOURCES:
            raise Conflict(f"A project can have at most {MAX_SOURCES} sources.")
        since = settings.since or timezone.now() - timedelta(hours=settings.lookback_hours)
        source = LangfuseSource.objects.create(
            project=project, options=options, secret_key=settings.secret_key, since=max(since, EARLIEST)
        )
        log_activity(project, actor, "langfuse.added", f"Added the Langfuse source at {settings.api_url}")
    else:
        if (options, settings.secret_key) != (source.options, source.secret_key):
            _change(source, options, settings)
            log_activity(project, actor, "langfuse.changed", f"Changed the Langfuse source {source}")
        if settings.since and settings.since < source.since:
            backfill(source, settings.since, until=source.since, actor=actor)
    poll_now(source)
    return source


def _change(source: LangfuseSource, options: dict[str, Any], settings: LangfuseSettings) -> None:
    before = source.settings
    source.change(options=options, secret_key=settings.secret_key)
    del source.settings
    if settings.scores != before.scores:
        source.change(remap_after="")
    if settings.selection != before.selection:
        # Traces that the old filters turned away get another look.
        RemoteTrace.objects.filter(source=source, stored=False, due_at=None).delete()


def _check_verdicts(project: Project, settings: LangfuseSettings) -> None:
    for mapping in settings.scores:
        if mapping.use == "verdict":
            scheme = TaskSettings.of(project).scheme(mapping.scheme)
            if scheme.categories is None:
                raise Refused(
                    f"A score cannot answer {scheme.name!r}, which is a {scheme.annotation_type} scheme."
                )
            for label in mapping.labels.values():
                scheme.clean(label)


def _identity(settings: LangfuseSettings) -> tuple[str, str]:
    return settings.api_url, settings.public_key


def poll_now(source: LangfuseSource) -> None:
    """Also tries again after a failure or refused keys. A rate limit's pause is still kept."""
    now = timezone.now()
    if source.failures:
        source.change(not_before=now)
    source.change(wake_at=now, poll_requested=True, keys_refused=False)
    start_poll(source)


def start_poll(source: LangfuseSource) -> None:
    start_job(source.project, POLL, {"source": source.pk}, key=str(source.pk))


@transaction.atomic
def backfill(
    source: LangfuseSource, since: datetime, *, until: datetime | None = None, actor: Member | None
) -> None:
    """Read everything from `since` on again. What is here already is not doubled."""
    since, until = max(since, EARLIEST), until or timezone.now()
    if since >= until:
        raise Refused("Choose a date in the past.")
    source.change(since=min(since, source.since))
    Scan.objects.filter(
        source=source, purpose=Scan.Purpose.BACKFILL, since__gte=since, until__lte=until
    ).delete()
    Scan.add(source, Scan.Purpose.BACKFILL, since, until)
    given_up = RemoteTrace.objects.filter(source=source, due_at=None, attempts__gt=0)
    given_up.update(due_at=timezone.now(), attempts=0)
    log_activity(
        source.project, actor, "langfuse.backfilled", f"Started a backfill of {source} from {since:%Y-%m-%d}"
    )
    poll_now(source)


@transaction.atomic
def remove_source(source: LangfuseSource, *, actor: Member | None) -> None:
    """Its items stay."""
    # The lock keeps a running poll from adding rows behind the deletion.
    LangfuseSource.objects.select_for_update().filter(pk=source.pk).exists()
    log_activity(source.project, actor, "langfuse.removed", f"Removed the Langfuse source {source}")
    source.delete()


def apply_file(change: ConfigChange, listed: Sequence[LangfuseSettings]) -> None:
    """Add or update the sources that a project file lists, and pause those that it used to."""
    project = change.project
    unlisted = {_identity(source.settings): source for source in LangfuseSource.objects.all()}
    wanted = []
    for place, settings in enumerate(listed):
        changes = settings.model_dump(mode="json", exclude_unset=True)
        try:
            changes["api_url"] = url = change.expand(settings.api_url)
            changes["public_key"] = change.expand(settings.public_key)
            changes["secret_key"] = change.expand(settings.secret_key, sent_to=url)
        except UnsetVariable as unset:
            change.warnings.append(f"trace_ingestion.sources[{place}] was left as it is. {unset}")
            continue
        expanded = parse(LangfuseSettings, changes, what="The source")
        wanted.append((place, expanded, changes, unlisted.pop(_identity(expanded), None)))
    for place, settings, changes, source in wanted:
        if source is None:
            # New keys for an address that the file listed before.
            rotated = [key for key, old in unlisted.items() if old.from_file and key[0] == settings.api_url]
            source = unlisted.pop(rotated[0]) if len(rotated) == 1 and len(wanted) == len(listed) else None
        try:
            saved = save_source(project, source, changes, actor=change.actor, by_operator=change.by_operator)
            if not saved.from_file and source and "paused" not in changes:
                saved = save_source(project, saved, {"paused": False}, actor=change.actor)
        except Refused as refusal:
            raise Refused(f"trace_ingestion.sources[{place}]: {refusal}") from None
        saved.change(from_file=True)
    for source in unlisted.values():
        if source.from_file and len(wanted) == len(listed):
            save_source(project, source, {"paused": True}, actor=change.actor).change(from_file=False)
            change.warnings.append(
                f"The Langfuse source {source} is no longer in the file, so it was paused."
            )


def replace_keys(replacement: Replacement) -> bool:
    replaced = False
    for source in LangfuseSource.objects.all():
        copies = {
            "public_key": (source.settings.public_key, ""),
            "secret_key": (source.secret_key, source.settings.api_url),
        }
        if names := [name for name, copy in copies.items() if replacement.applies_to(*copy)]:
            # With no actor, since changing a secret does not vouch for the source's address.
            save_source(
                replacement.project, source, dict.fromkeys(names, replacement.secret.value), actor=None
            )
            replaced = True
    return replaced


def try_source(
    project: Project, source: LangfuseSource | None, changes: Mapping[str, Any], *, actor: Member | None
) -> LangfuseServer:
    """Check settings against the server, without saving them."""
    from tenancy import outbound

    settings = proposed(source, changes)
    if actor and actor.is_operator and changes.get("secret_key"):
        outbound.allow_address(project.organisation, settings.api_url)
    with connect(project.organisation, settings, settings.secret_key, timeout=_TEST_SECONDS) as api:
        return probe(api, settings)


def configure_writeback(project: Project, changes: Mapping[str, Any], *, actor: Member | None) -> None:
    block = IngestionSettings.of(project).trace_ingestion.model_dump(mode="json", exclude_unset=True)
    block["writeback"] = block.get("writeback", {"enabled": False}) | dict(changes)
    update_config(project, {"trace_ingestion": block}, actor=actor)
    poll_all()


def poll_all() -> None:
    for source in LangfuseSource.objects.filter(keys_refused=False):
        poll_now(source)
