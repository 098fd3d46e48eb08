import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenancy.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("annotation", "0001_initial"),
        ("jobs", "0001_initial"),
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Handoff",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tenancy.project",
                    ),
                ),
                ("webhook_url", tenancy.fields.EncryptedTextField(blank=True)),
                ("audit_labels", models.IntegerField(default=0)),
                ("audit_items", models.IntegerField(default=0)),
                ("obstacle", models.TextField(blank=True)),
                ("settled", models.BigIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Certificate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("terms", models.JSONField()),
                ("jury", models.JSONField()),
                ("audit_labels", models.IntegerField()),
                ("trained_on", models.IntegerField()),
                ("tested_on", models.IntegerField()),
                ("risk", models.FloatField()),
                ("threshold", models.FloatField(null=True)),
                ("share", models.FloatField(default=0)),
                ("by_label", models.JSONField(default=list)),
                ("curve", models.JSONField(default=list)),
                ("labels_missing", models.IntegerField(null=True)),
                ("last_label", models.BigIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("active", models.BooleanField(default=False)),
                ("checks", models.IntegerField(default=0)),
                ("wrong", models.IntegerField(default=0)),
                ("drift_evidence", models.FloatField(default=1)),
                ("stopped_at", models.DateTimeField(null=True)),
                (
                    "stop_cause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("drift", "Drift"),
                            ("changed", "Changed"),
                            ("manager", "Manager"),
                            ("replaced", "Replaced"),
                        ],
                        max_length=16,
                    ),
                ),
                ("stop_reason", models.TextField(blank=True)),
                ("trusted_until", models.DateTimeField(null=True)),
                ("returned", models.BigIntegerField(default=0)),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EstimateSnapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("figures", models.TextField()),
                ("computed_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MachineLabel",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="machine_label",
                        serialize=False,
                        to="annotation.item",
                    ),
                ),
                ("content_id", models.BigIntegerField()),
                ("value", models.JSONField()),
                ("confidence", models.FloatField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "certificate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="machine_labels",
                        to="calibration.certificate",
                    ),
                ),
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
            name="Study",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "phase",
                    models.CharField(
                        choices=[
                            ("setup", "Set up"),
                            ("generating", "Models answer"),
                            ("human-calibration", "People label"),
                            ("report", "Report"),
                            ("completed", "Completed"),
                        ],
                        default="setup",
                        max_length=20,
                    ),
                ),
                ("frozen_settings", tenancy.fields.OrderedJSONField()),
                ("frozen_schemes", tenancy.fields.OrderedJSONField(default=list)),
                ("versions", tenancy.fields.OrderedJSONField(default=list)),
                ("last_item", models.BigIntegerField(default=0)),
                ("cutoff", models.BigIntegerField(null=True)),
                ("n_items", models.BigIntegerField(default=0)),
                ("strata", tenancy.fields.OrderedJSONField(default=list)),
                (
                    "observers",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("report", tenancy.fields.OrderedJSONField(null=True)),
                ("verdict", models.TextField(blank=True)),
                ("last_label", models.BigIntegerField(default=0)),
                ("simulated", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tenancy.member",
                    ),
                ),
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
            ],
            options={
                "verbose_name_plural": "studies",
            },
        ),
        migrations.CreateModel(
            name="SampledItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stratum", models.SmallIntegerField()),
                ("position", models.BigIntegerField()),
                (
                    "raters",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("waiting", models.BooleanField(default=True)),
                ("gold", models.JSONField(default=dict)),
                (
                    "content",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotation.content"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotation.item"
                    ),
                ),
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
                    "study",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="calibration.study",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StudyAnswer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("judge", models.SmallIntegerField()),
                ("scheme", models.SmallIntegerField()),
                ("value", models.JSONField(null=True)),
                ("confidence", models.FloatField()),
                ("samples", models.JSONField()),
                ("reasoning", models.TextField(blank=True)),
                ("abstentions", models.SmallIntegerField()),
                ("varied", models.BooleanField()),
                ("temperature_refused", models.BooleanField()),
                ("shortened", models.BooleanField()),
                ("cost_usd", models.FloatField(null=True)),
                ("seconds", models.FloatField()),
                (
                    "content",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotation.content"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotation.item"
                    ),
                ),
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
                    "study",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="calibration.study",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="certificate",
            constraint=models.UniqueConstraint(
                condition=models.Q(("active", True)), fields=("project",), name="one_active_certificate"
            ),
        ),
        migrations.AddConstraint(
            model_name="estimatesnapshot",
            constraint=models.UniqueConstraint(fields=("project", "key"), name="one_estimate_snapshot"),
        ),
        migrations.AddIndex(
            model_name="sampleditem",
            index=models.Index(
                condition=models.Q(("waiting", True)), fields=["study", "position"], name="sample_waiting"
            ),
        ),
        migrations.AddConstraint(
            model_name="sampleditem",
            constraint=models.UniqueConstraint(fields=("study", "item"), name="sampled_once"),
        ),
        migrations.AddIndex(
            model_name="studyanswer",
            index=models.Index(fields=["study", "id"], name="study_answer_order"),
        ),
        migrations.AddConstraint(
            model_name="studyanswer",
            constraint=models.UniqueConstraint(
                fields=("study", "item", "scheme", "judge"), name="one_study_answer"
            ),
        ),
    ]
