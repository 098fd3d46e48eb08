import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.expressions
import django.utils.timezone
from django.db import migrations, models

import tenancy.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="QueueCounter",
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
                ("assignments", models.BigIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("data", tenancy.fields.OrderedJSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tenancy.project",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Item",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(db_collation="C", max_length=500, verbose_name="id")),
                ("title", models.TextField(blank=True)),
                ("facets", models.JSONField(default=dict)),
                ("signals", models.JSONField(default=dict)),
                ("arrived_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("audit_draw", models.FloatField()),
                ("audit_share", models.FloatField()),
                ("audit_member", models.BooleanField()),
                ("priority", models.FloatField(null=True)),
                ("rule", models.TextField(blank=True)),
                ("badge", models.TextField(blank=True)),
                ("blind_badge", models.TextField(blank=True)),
                ("review_next", models.BooleanField(default=False)),
                ("position", models.FloatField()),
                ("wanted", models.SmallIntegerField()),
                ("labelled", models.SmallIntegerField(default=0)),
                ("held", models.SmallIntegerField(default=0)),
                (
                    "seen_by",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("has_blind_label", models.BooleanField(default=False)),
                ("settled", models.BooleanField(default=False)),
                (
                    "content",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="annotation.content",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Gold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scheme", models.TextField()),
                ("value", models.JSONField(null=True)),
                ("adjudicated", models.BooleanField(default=False)),
                ("blind_value", models.JSONField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="gold",
                        to="annotation.item",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "gold",
            },
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="tenancy.member"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="annotation.item",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Exposure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("verdict", "Verdict"), ("answers", "Answers")], max_length=16),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="tenancy.member"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exposures",
                        to="annotation.item",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="content",
            name="item",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="contents",
                to="annotation.item",
            ),
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "lane",
                    models.CharField(
                        choices=[
                            ("priority", "Priority"),
                            ("audit", "Audit"),
                            ("study", "Study"),
                            ("import", "Import"),
                            ("adjudication", "Adjudication"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("held", "Held"),
                            ("submitted", "Submitted"),
                            ("skipped", "Skipped"),
                            ("expired", "Expired"),
                        ],
                        default="held",
                        max_length=16,
                    ),
                ),
                ("badge_shown", models.TextField(blank=True)),
                ("skip_reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="tenancy.member"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
                (
                    "content",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="annotation.content",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assignments",
                        to="annotation.item",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("answers", models.JSONField()),
                ("note", models.TextField(blank=True)),
                (
                    "lane",
                    models.CharField(
                        choices=[
                            ("priority", "Priority"),
                            ("audit", "Audit"),
                            ("study", "Study"),
                            ("import", "Import"),
                            ("adjudication", "Adjudication"),
                        ],
                        max_length=16,
                    ),
                ),
                ("seconds", models.FloatField(null=True)),
                ("saw_badge", models.BooleanField(default=False)),
                ("saw_verdict", models.BooleanField(default=False)),
                ("saw_answers", models.BooleanField(default=False)),
                (
                    "blind",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Q(("saw_answers", False), ("saw_verdict", False)),
                        output_field=models.BooleanField(),
                    ),
                ),
                ("is_current", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "annotator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="labels",
                        to="tenancy.member",
                    ),
                ),
                (
                    "content",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="annotation.content",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="annotation.item",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SearchDigest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("block", models.BigIntegerField()),
                ("words", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["project", "id"], name="item_arrival"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["project", "arrived_at"], name="item_age"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("review_next", True)), fields=["project", "id"], name="item_review_next"
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(
                    ("settled", False),
                    (
                        "wanted__gt",
                        django.db.models.expressions.CombinedExpression(
                            models.F("labelled"), "+", models.F("held")
                        ),
                    ),
                ),
                fields=["project", "seen_by", "position", "id"],
                name="item_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("settled", False), ("wanted__gt", models.F("labelled"))),
                fields=["project", "position", "id"],
                include=("rule",),
                name="item_waiting",
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("labelled__gt", 0)),
                fields=["project", "id"],
                include=("labelled",),
                name="item_labelled",
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("audit_member", True), ("has_blind_label", False)),
                fields=["project", "audit_draw"],
                name="item_audit_waiting",
            ),
        ),
        migrations.AddConstraint(
            model_name="item",
            constraint=models.UniqueConstraint(fields=("project", "external_id"), name="item_identity"),
        ),
        migrations.AddIndex(
            model_name="gold",
            index=models.Index(fields=["project", "scheme", "item"], name="gold_by_scheme"),
        ),
        migrations.AddIndex(
            model_name="gold",
            index=models.Index(
                condition=models.Q(("value__isnull", True)), fields=["project", "item"], name="gold_tied"
            ),
        ),
        migrations.AddConstraint(
            model_name="gold",
            constraint=models.UniqueConstraint(fields=("item", "scheme"), name="one_gold_per_scheme"),
        ),
        migrations.AddConstraint(
            model_name="flag",
            constraint=models.UniqueConstraint(
                condition=models.Q(("resolved_at", None)),
                fields=("project", "item", "member"),
                name="one_open_flag_each",
            ),
        ),
        migrations.AddConstraint(
            model_name="exposure",
            constraint=models.UniqueConstraint(fields=("item", "member", "kind"), name="exposed_once"),
        ),
        migrations.AddIndex(
            model_name="assignment",
            index=models.Index(
                condition=models.Q(("state", "held")), fields=["expires_at"], name="lease_expiry"
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "held")), fields=("project", "member"), name="one_lease_each"
            ),
        ),
        migrations.AddIndex(
            model_name="label",
            index=models.Index(fields=["project", "id"], name="label_newest"),
        ),
        migrations.AddConstraint(
            model_name="searchdigest",
            constraint=models.UniqueConstraint(fields=("project", "block"), name="one_digest_per_block"),
        ),
    ]
