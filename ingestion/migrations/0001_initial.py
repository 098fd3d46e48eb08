import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenancy.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LangfuseSource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("options", models.JSONField()),
                ("secret_key", tenancy.fields.EncryptedTextField()),
                ("from_file", models.BooleanField(default=False)),
                ("since", models.DateTimeField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("server", models.JSONField(null=True)),
                ("origin", models.TextField(blank=True)),
                ("wake_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("planned_until", models.DateTimeField(null=True)),
                ("stored_until", models.DateTimeField(null=True)),
                ("polled_at", models.DateTimeField(null=True)),
                ("poll_requested", models.BooleanField(default=False)),
                ("swept_day_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("swept_week_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("not_before", models.DateTimeField(default=django.utils.timezone.now)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("keys_refused", models.BooleanField(default=False)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_at", models.DateTimeField(null=True)),
                ("remap_after", models.TextField(null=True)),
                ("n_traces", models.BigIntegerField(default=0)),
                ("n_scores", models.BigIntegerField(default=0)),
                ("score_names", models.JSONField(default=dict)),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("purpose", models.SmallIntegerField(choices=[(0, "Live"), (1, "Backfill"), (2, "Sweep")])),
                (
                    "stream",
                    models.CharField(choices=[("traces", "Traces"), ("scores", "Scores")], max_length=16),
                ),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("ended_after", models.DateTimeField(null=True)),
                ("window_seconds", models.FloatField(default=3600)),
                ("page_size", models.IntegerField(default=1000)),
                ("cursor", models.TextField(blank=True)),
                ("strained", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tenancy.project",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ingestion.langfusesource",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("size", models.BigIntegerField(default=0)),
                ("complete", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("mapping", models.JSONField(null=True)),
                ("report", models.JSONField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
                (
                    "uploaded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tenancy.member",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ChangedItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("item_id", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tenancy.project",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ingestion.langfusesource",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["source", "id"], name="changed_item_order")],
            },
        ),
        migrations.CreateModel(
            name="OutgoingScore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("score_id", models.CharField(max_length=36)),
                ("timestamp", models.DateTimeField(default=django.utils.timezone.now)),
                ("body", models.JSONField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("sent", "Sent"),
                            ("confirmed", "Confirmed"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("attempts", models.IntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="ingestion.langfusesource",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["source", "state", "due_at"], name="outgoing_score_due")],
                "constraints": [
                    models.UniqueConstraint(fields=("project", "score_id"), name="outgoing_score_identity")
                ],
            },
        ),
        migrations.CreateModel(
            name="RemoteScore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("score_id", models.CharField(db_collation="C", max_length=500)),
                ("trace_id", models.CharField(db_collation="C", max_length=500)),
                ("observation_id", models.TextField(blank=True)),
                ("name", models.TextField()),
                ("value", models.JSONField()),
                ("comment", models.TextField(blank=True)),
                ("origin", models.TextField(blank=True)),
                ("timestamp", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tenancy.project",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ingestion.langfusesource",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["source", "trace_id"], name="remote_score_by_trace")],
                "constraints": [
                    models.UniqueConstraint(fields=("source", "score_id"), name="remote_score_identity")
                ],
            },
        ),
        migrations.CreateModel(
            name="RemoteTrace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_id", models.CharField(db_collation="C", max_length=500)),
                ("started_at", models.DateTimeField()),
                (
                    "seen",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("attempts", models.IntegerField(default=0)),
                ("stored", models.BooleanField(default=False)),
                ("environment", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tenancy.project",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ingestion.langfusesource",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["source", "due_at"],
                        name="remote_trace_due",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("source", "trace_id"), name="remote_trace_identity")
                ],
            },
        ),
        migrations.CreateModel(
            name="UploadBlock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.BigIntegerField()),
                ("data", models.BinaryField()),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
                (
                    "upload",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ingestion.upload",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("upload", "start"), name="upload_block")],
            },
        ),
        migrations.CreateModel(
            name="WaitingSpans",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_id", models.CharField(db_collation="C", max_length=64)),
                ("spans", tenancy.fields.OrderedJSONField()),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "waiting spans",
                "indexes": [models.Index(fields=["project", "trace_id"], name="waiting_spans_by_trace")],
            },
        ),
    ]
