import django.db.models.deletion
from django.db import migrations, models

FORGET_PAYLOADS = """
CREATE FUNCTION annotation_forget_payloads() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM annotation_payloaddigest WHERE project_id = new.project_id AND block = new.id / 4096;
    RETURN NULL;
END $$
"""
WHEN_CONTENT_CHANGES = """
CREATE TRIGGER forget_payloads AFTER UPDATE OF content_id ON annotation_item FOR EACH ROW
WHEN (old.content_id <> new.content_id) EXECUTE FUNCTION annotation_forget_payloads()
"""
# A deleted trace's words must not outlive it.
FORGET_DELETED = """
CREATE FUNCTION annotation_forget_deleted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM annotation_searchdigest WHERE (project_id, block) IN (SELECT project_id, id / 4096 FROM gone);
    DELETE FROM annotation_payloaddigest WHERE (project_id, block) IN (SELECT project_id, id / 4096 FROM gone);
    RETURN NULL;
END $$
"""
WHEN_DELETED = """
CREATE TRIGGER forget_deleted AFTER DELETE ON annotation_item REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION annotation_forget_deleted()
"""
FAST_COMPRESSION = """
DO $$ BEGIN
    ALTER TABLE annotation_payloaddigest ALTER COLUMN words SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0004_item_defaults"),
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="PayloadDigest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("block", models.BigIntegerField()),
                ("words", models.TextField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenancy.project"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "block"), name="one_payload_digest")
                ],
            },
        ),
        migrations.RunSQL(
            [FORGET_PAYLOADS, WHEN_CONTENT_CHANGES], "DROP FUNCTION annotation_forget_payloads CASCADE"
        ),
        migrations.RunSQL([FORGET_DELETED, WHEN_DELETED], "DROP FUNCTION annotation_forget_deleted CASCADE"),
        # The digests may hold words of items that were deleted earlier. A job makes them again.
        migrations.RunSQL([FAST_COMPRESSION, "DELETE FROM annotation_searchdigest"], migrations.RunSQL.noop),
    ]
