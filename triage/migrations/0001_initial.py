import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LearnedRanking",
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
                ("ranker", models.JSONField()),
                ("labelled", models.IntegerField(default=0)),
                ("trained_on", models.IntegerField(default=0)),
                ("lift", models.JSONField(null=True)),
                ("fitted_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Revisit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=50)),
                ("topic", models.BigIntegerField(default=0)),
                ("item_id", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["project", "kind", "topic", "id"], name="revisit_order")],
            },
        ),
    ]
