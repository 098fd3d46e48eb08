from django.db import migrations

REFUSAL = """
CREATE FUNCTION annotation_label_is_append_only() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'A label is never changed; add a revision instead.' USING ERRCODE = 'restrict_violation';
END $$
"""
APPEND_ONLY = """
CREATE TRIGGER append_only
BEFORE UPDATE OF project_id, item_id, content_id, annotator_id, answers, note, lane, seconds,
    saw_badge, saw_verdict, saw_answers, created_at
ON annotation_label FOR EACH ROW EXECUTE FUNCTION annotation_label_is_append_only()
"""

FORGET_DIGEST = """
CREATE FUNCTION annotation_forget_digest() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM annotation_searchdigest WHERE project_id = new.project_id AND block = new.id / 4096;
    RETURN NULL;
END $$
"""
WHEN_WORDS_CHANGE = """
CREATE TRIGGER forget_digest AFTER UPDATE OF title, facets, signals ON annotation_item FOR EACH ROW
WHEN ((old.title, old.facets, old.signals) IS DISTINCT FROM (new.title, new.facets, new.signals))
EXECUTE FUNCTION annotation_forget_digest()
"""

# Each label leaves dead entries at the head of the queue's index, which every claim has to step over.
VACUUM_OFTEN = """
ALTER TABLE annotation_item SET (
    autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_insert_scale_factor = 0.05, vacuum_index_cleanup = on,
    autovacuum_analyze_scale_factor = 0.01
)
"""

# lz4 is several times faster than the default, but a server can be built without it.
FAST_COMPRESSION = """
DO $$ BEGIN
    ALTER TABLE annotation_content ALTER COLUMN data SET COMPRESSION lz4;
    ALTER TABLE annotation_searchdigest ALTER COLUMN words SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("annotation", "0001_initial")]

    operations = [
        migrations.RunSQL([REFUSAL, APPEND_ONLY], "DROP FUNCTION annotation_label_is_append_only CASCADE"),
        migrations.RunSQL(
            [FORGET_DIGEST, WHEN_WORDS_CHANGE], "DROP FUNCTION annotation_forget_digest CASCADE"
        ),
        migrations.RunSQL([VACUUM_OFTEN, FAST_COMPRESSION], migrations.RunSQL.noop),
    ]
