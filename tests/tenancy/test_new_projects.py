"""PostgreSQL expects one row of a project that its statistics have not seen, and may then read all of it."""

from collections import Counter

from django.db import connection
from django.utils import timezone

from annotation.items import NewItem, delete_items, store_items
from annotation.models import Item
from ingestion import storage
from ingestion.labels import take_labels
from ingestion.langfuse.models import LangfuseSource, RemoteTrace
from ingestion.langfuse.scores import apply_scores
from ingestion.rows import Row
from jobs.models import Job
from judging.imports import import_verdicts
from judging.runs.arrivals import judge_soon
from judging.versions import make_current, working_version
from tenancy.models import Project
from tenancy.sql import fetch
from tests.fakes.langfuse import FakeLangfuse
from tests.fakes.llm import FakeModel
from tests.judging.runs import run, run_out

NEW_ITEMS = 1500
ROWS_READ = """
    SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'annotation_item'
"""


def test_looking_up_a_few_items_of_a_new_project_reads_only_those(project, make_project, configure):
    store_items(make_project(org="older"), [NewItem(str(n), {}) for n in range(10_000)])
    fetch("ANALYZE annotation_item")
    ids = store_items(project, [NewItem(str(n), {"text": str(n)}) for n in range(NEW_ITEMS)]).ids
    names = list(ids)[:20]
    items, most = [ids[name] for name in names], Counter()

    def count(execute, sql, *arguments):
        [before] = connection.connection.execute(ROWS_READ).fetchone()
        result = execute(sql, *arguments)
        most[sql] = max(most[sql], connection.connection.execute(ROWS_READ).fetchone()[0] - before)
        return result

    with FakeLangfuse() as langfuse, FakeModel() as model:
        configure(
            ai_support=model.ai_support(), trace_ingestion={"sources": [langfuse.source()], "writeback": True}
        )
        source = LangfuseSource.objects.get()
        RemoteTrace.objects.create(
            project=project, source=source, trace_id=names[0], started_at=timezone.now(), stored=True
        )
        make_current(working_version(project, "outcome"), None)
        with connection.execute_wrapper(count):
            label = {"annotator": "annotator-1", "answers": {"outcome": "success"}}
            assert take_labels(project, [Row(1, label | {"item": name}) for name in names]).created == 20
            verdict = {"judge": "theirs", "scheme": "outcome", "samples": ["success"]}
            assert import_verdicts(project, [verdict | {"item": name} for name in names]).created == 20
            assert storage.weigh(project, names)
            apply_scores(source, names)
            assert run(project, item_ids=items[:10]).done == 10
            judge_soon(project, "outcome", items[10:])
            assert run_out(Job.objects.get(kind="judge-arrivals")).done == 10
            assert delete_items(project, items) == 20
    assert {sql: rows for sql, rows in most.items() if rows > NEW_ITEMS / 2} == {}


def test_a_large_project_among_small_ones_is_not_taken_for_an_average_one(project, make_project):
    small = [Project(organisation=project.organisation, slug=f"small-{n}") for n in range(60)]
    for each in Project.objects.bulk_create(small):
        store_items(each, [NewItem(str(n), {}) for n in range(3)])
    ids = store_items(project, [NewItem(str(n), {}) for n in range(8000)]).ids
    fetch("ANALYZE annotation_item")
    for listed in ({"external_id__in": list(ids)[::25]}, {"pk__in": list(ids.values())[::25]}):
        plan = Item.objects.filter(**listed).explain()
        searches = [line for line in plan.splitlines() if "Index Cond" in line]
        assert searches and all("= ANY ('{" in line for line in searches), plan


def test_other_queries_are_planned_for_the_project_itself(project):
    assert f'"project_id" = {project.pk} ' in str(Item.objects.filter(labelled__in=[1, 2]).query)
