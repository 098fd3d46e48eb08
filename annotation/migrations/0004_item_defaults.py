import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0003_displayed_content"),
    ]

    operations = [
        migrations.AlterField(
            model_name="item",
            name="has_blind_label",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="item",
            name="held",
            field=models.SmallIntegerField(db_default=0, default=0),
        ),
        migrations.AlterField(
            model_name="item",
            name="labelled",
            field=models.SmallIntegerField(db_default=0, default=0),
        ),
        migrations.AlterField(
            model_name="item",
            name="review_next",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="item",
            name="seen_by",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], default=list, size=None
            ),
        ),
        migrations.AlterField(
            model_name="item",
            name="settled",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
