"""All that polling remembers. A step commits its rows with its cursor, so a worker can die at any moment."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models import MAX_ID_LENGTH
from ingestion.langfuse.settings import LangfuseSettings
from ingestion.spans.scores import ScoreMapping
from tenancy.fields import EncryptedTextField
from tenancy.models import Project, ProjectOwned
from tenancy.sql import as_json, fetch


class LangfuseSource(ProjectOwned):
    # LangfuseSettings, less the secret key.
    options = models.JSONField()
    secret_key = EncryptedTextField()
    from_file = models.BooleanField(default=False)
    # Nothing earlier is looked for.
    since = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)

    # What probing found: a `Server`, or nothing when it is time to probe again.
    server = models.JSONField(null=True)
    # The Langfuse project that the rows below were read from, and its address.
    origin = models.TextField(blank=True)
    # When a poll job should next be started. Null while the source is paused or its keys are refused.
    wake_at = models.DateTimeField(null=True, default=timezone.now)
    # The end of the latest window that has been planned, and of the latest that is wholly stored.
    planned_until = models.DateTimeField(null=True)
    stored_until = models.DateTimeField(null=True)
    polled_at = models.DateTimeField(null=True)
    poll_requested = models.BooleanField(default=False)
    swept_day_at = models.DateTimeField(default=timezone.now)
    swept_week_at = models.DateTimeField(default=timezone.now)
    # A rate limit or a failure forbids requests before this.
    not_before = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    keys_refused = models.BooleanField(default=False)
    last_error = models.TextField(blank=True)
    last_error_at = models.DateTimeField(null=True)
    # After a change of mapping, the scores of traces with a greater id have yet to be applied again.
    remap_after = models.TextField(null=True)  # noqa: DJ001 (the empty id is the start)

    n_traces = models.BigIntegerField(default=0)
    n_scores = models.BigIntegerField(default=0)
    # By name: {type, origin, examples}, for the page on which scores are mapped.
    score_names = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.settings.name or (self.server or {}).get("project_name") or "Langfuse"

    @cached_property
    def settings(self) -> LangfuseSettings:
        return LangfuseSettings.model_validate(self.options)

    @property
    def mappings(self) -> list[ScoreMapping]:
        """The manager's, then feedback that looks like stars: from 0 to 1, one star would be a thumbs-up."""
        mappings = {mapping.name: mapping for mapping in self.settings.scores}
        for name, seen in self.score_names.items():
            values = seen["examples"]
            starred = all(value in range(1, 6) for value in values) and max(values, default=0) > 1
            if starred and ((guess := ScoreMapping.guessed(name)).use, guess.best) == ("feedback", 1):
                mappings.setdefault(name, ScoreMapping(name=name, use="feedback", worst=1, best=5))
        return list(mappings.values())

    @property
    def lag_seconds(self) -> float:
        """How far what is stored is behind the present."""
        return (timezone.now() - (self.stored_until or self.created_at)).total_seconds()

    def link_to(self, trace_id: str) -> str:
        return f"{self.origin}/traces/{quote(trace_id, safe='')}"

    def change(self, **fields: Any) -> None:
        """Save these fields alone: a manager may be changing others."""
        for name, value in fields.items():
            setattr(self, name, value)
        LangfuseSource.objects.filter(pk=self.pk).update(**fields)


class SourceOwned(ProjectOwned):
    # Each table's own indexes lead with the source.
    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    source = models.ForeignKey(LangfuseSource, models.CASCADE, db_index=False, related_name="+")

    class Meta:
        abstract = True


class Scan(SourceOwned):
    """A stretch of time still to be listed, a window at a time from its end."""

    class Purpose(models.IntegerChoices):
        LIVE = 0
        BACKFILL = 1
        SWEEP = 2

    class Stream(models.TextChoices):
        TRACES = "traces"
        SCORES = "scores"

    source = models.ForeignKey(LangfuseSource, models.CASCADE, related_name="+")
    purpose = models.SmallIntegerField(choices=Purpose)
    stream = models.CharField(max_length=16, choices=Stream)
    since = models.DateTimeField()
    until = models.DateTimeField()
    # Set to look only for spans that began long ago and have just ended.
    ended_after = models.DateTimeField(null=True)
    window_seconds = models.FloatField(default=3600)
    page_size = models.IntegerField(default=1000)
    cursor = models.TextField(blank=True)
    # Langfuse has found a query of this scan too heavy.
    strained = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.stream} from {self.since} to {self.until}"

    @classmethod
    def add(cls, source: LangfuseSource, purpose: Purpose, since: datetime, until: datetime) -> None:
        """One for each stream, reaching back no further than the source does."""
        since = max(since, source.since)
        if since < until:
            Scan.objects.bulk_create(
                Scan(
                    project_id=source.project_id,
                    source=source,
                    purpose=purpose,
                    stream=stream,
                    since=since,
                    until=until,
                )
                for stream in cls.Stream
            )


class RemoteTrace(SourceOwned):
    """A trace that Langfuse has listed. Its item, if it has one, has the same id."""

    trace_id = models.CharField(max_length=MAX_ID_LENGTH, db_collation="C")
    # The earliest start seen, or for a trace that only a score has named, a generous guess.
    started_at = models.DateTimeField()
    # A digest of each version of each span seen. One that is not here makes the trace due.
    seen = ArrayField(models.BigIntegerField(), default=list)
    due_at = models.DateTimeField(null=True)
    attempts = models.IntegerField(default=0)
    stored = models.BooleanField(default=False)
    environment = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "trace_id"], name="remote_trace_identity")]
        indexes = [
            models.Index(
                fields=["source", "due_at"], condition=Q(due_at__isnull=False), name="remote_trace_due"
            )
        ]

    def __str__(self) -> str:
        return self.trace_id

    @classmethod
    def save_all(cls, traces: Iterable[Self]) -> None:
        """Insert or update. Only the source's one poll job writes these rows."""
        names = ["started_at", "seen", "due_at", "attempts", "stored", "environment"]
        rows = [
            {name: getattr(trace, name) for name in ("project_id", "source_id", "trace_id", *names)}
            for trace in traces
        ]
        if rows:
            fetch(
                f"""
                INSERT INTO {cls._meta.db_table} ({", ".join(rows[0])})
                SELECT {", ".join(rows[0])}
                FROM jsonb_populate_recordset(NULL::{cls._meta.db_table}, %s::jsonb)
                ON CONFLICT (source_id, trace_id) DO UPDATE
                SET {", ".join(f"{name} = excluded.{name}" for name in names)}
                """,
                [as_json(rows)],
            )


class RemoteScore(SourceOwned):
    score_id = models.CharField(max_length=MAX_ID_LENGTH, db_collation="C")
    trace_id = models.CharField(max_length=MAX_ID_LENGTH, db_collation="C")
    observation_id = models.TextField(blank=True)
    name = models.TextField()
    value = models.JSONField()
    comment = models.TextField(blank=True)
    origin = models.TextField(blank=True)
    timestamp = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "score_id"], name="remote_score_identity")]
        indexes = [models.Index(fields=["source", "trace_id"], name="remote_score_by_trace")]

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"

    @property
    def by_evaluator(self) -> bool:
        return self.origin == "EVAL"


class ChangedItem(SourceOwned):
    """An item whose gold or verdicts may have changed. Labelling only adds rows, so it never waits."""

    # A checked foreign key would lock the source's row, which the poll job changes.
    source = models.ForeignKey(
        LangfuseSource, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    item_id = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["source", "id"], name="changed_item_order")]

    def __str__(self) -> str:
        return f"Change to item #{self.item_id}"


class OutgoingScore(ProjectOwned):
    """The outbox. Langfuse tells scores apart by id, name and day, so all three are fixed here for good."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        # Langfuse can drop a score after accepting it. This one has been read back.
        CONFIRMED = "confirmed"
        FAILED = "failed"

    # The row outlives its source, so that adding the source again doubles nothing.
    source = models.ForeignKey(LangfuseSource, models.SET_NULL, null=True, db_index=False, related_name="+")
    score_id = models.CharField(max_length=36)
    timestamp = models.DateTimeField(default=timezone.now)
    # Null for a score that is to be withdrawn.
    body = models.JSONField(null=True)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    error = models.TextField(blank=True)
    attempts = models.IntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "score_id"], name="outgoing_score_identity")
        ]
        indexes = [models.Index(fields=["source", "state", "due_at"], name="outgoing_score_due")]

    def __str__(self) -> str:
        return self.score_id
