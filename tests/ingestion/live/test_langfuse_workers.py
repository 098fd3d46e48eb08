"""Real beat and a real worker against a Langfuse that misbehaves in every way at once."""

import threading
import time
from itertools import count

from django.db.models import Count

from annotation.items import item_named
from annotation.labels import NewLabel, import_labels
from annotation.models import Content, Item
from ingestion.langfuse.models import LangfuseSource, OutgoingScore
from tests.fakes.langfuse import Refusal

TRACES, LATE, LABELLED = 10_000, 50, 120


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, (
            f"Gave up. The source says: {LangfuseSource.objects.get().last_error}"
        )
        time.sleep(0.1)


def add_trace(server, name, at, number):
    server.add_trace(name, at, input=f"Question {number}")
    for _ in range(2 if number % 10 == 0 else 1):
        server.add_observation(
            name, "search", at, type="TOOL", output="Found", level="ERROR" if number % 100 == 0 else "DEFAULT"
        )


def test_ten_thousand_traces_arrive_exactly_once(langfuse, worker, beat, project, configure, person, ago):
    for number in range(TRACES - LATE):
        # Five share each instant.
        add_trace(langfuse, f"t{number}", ago(seconds=1000 + number // 5 * 5), number)
    langfuse.empty_pages = True
    numbers, kill_now, killed = count(1), threading.Event(), threading.Event()

    def hold_for_the_kill():
        kill_now.set()
        killed.wait(60)

    def misbehave(call):
        number = next(numbers)
        if number in (12, 90):
            raise Refusal(429, "Rate limit exceeded", Retry_After=1)
        if number in (15, 40, 70):
            raise Refusal(422, "Narrow your request")
        if number == 150:
            hold_for_the_kill()

    def kill_and_restart():
        assert kill_now.wait(120)
        worker.kill()
        kill_now.clear()
        killed.set()
        stored = Item.objects.count()
        worker.start()
        killed.clear()
        return stored

    langfuse.before = misbehave
    configure(trace_ingestion={"sources": [langfuse.source(poll_interval=1)], "writeback": True})
    assert 0 < kill_and_restart() < TRACES - LATE
    for number in range(TRACES - LATE, TRACES):
        add_trace(langfuse, f"t{number}", ago(minutes=10), number)
    wait_until(lambda: LangfuseSource.objects.get().n_traces == TRACES)

    # The worker dies again, after Langfuse has taken a batch of scores but before it hears so.
    def die_on_first_write(call):
        if call.method == "POST":
            langfuse.after = lambda call: None
            hold_for_the_kill()

    langfuse.after = die_on_first_write
    langfuse.add_score("t9001", "user_feedback", False)
    annotator = person("annotator").member.pk
    items = Item.objects.order_by("pk").values_list("pk", flat=True)[:LABELLED]
    import_labels(project, [NewLabel(item, annotator, {"outcome": "success"}) for item in items])
    kill_and_restart()
    wait_until(lambda: OutgoingScore.objects.filter(state="confirmed").count() == LABELLED)

    assert set(Item.objects.values_list("external_id", flat=True)) == {
        f"t{number}" for number in range(TRACES)
    }
    assert (Content.objects.count(), LangfuseSource.objects.get().n_traces) == (TRACES, TRACES)
    # The old API's trace object counts as a span.
    spans = 3 if langfuse.generation == "v3" else 2
    assert Item.objects.filter(facets__n_spans=spans).count() == TRACES
    assert dict(Item.objects.values_list("priority").annotate(Count("pk"))) == {
        100: 100,
        80: 1,
        0: TRACES - 101,
    }
    assert item_named("t9001").priority == 80
    scores = langfuse.scores_named("assay.outcome")
    assert len(scores) == len({score["traceId"] for score in scores}) == LABELLED
    assert {422, 429} <= {call.status for call in langfuse.calls}
