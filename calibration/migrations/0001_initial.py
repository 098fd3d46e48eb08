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
                        related_name="sample",
                        to="calibration.study",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("waiting", True)),
                        fields=["study", "position"],
                        name="sample_waiting",
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("study", "item"), name="sampled_once")],
            },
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
                        related_name="answers",
                        to="calibration.study",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["study", "id"], name="study_answer_order")],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("study", "item", "scheme", "judge"), name="one_study_answer"
                    )
                ],
            },
        ),
    ]
