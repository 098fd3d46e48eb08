import gzip
import json
import secrets

import pytest

from annotation.items import item_named, payloads
from annotation.models import Gold, Item, Label
from ingestion import api
from ingestion.decoding import DROPPED_NUMBER, REPLACED_CHARACTER
from ingestion.door import REPEATED_ID
from ingestion.limits import MB
from ingestion.storage import measure_storage


@pytest.fixture
def send(project, person):
    client = person("manager").api
    return lambda route, body, **extra: client.post(project.url(f"api-{route}"), body, **extra)


def counts(reply):
    return [reply.json()[key] for key in ("created", "updated", "unchanged", "n_rejected")]


def data_of(name):
    item = item_named(name)
    return payloads([item.pk])[item.pk][1]


def test_a_resend_merges_and_a_repeat_changes_nothing(send):
    assert counts(send("items", [{"id": 7, "text": "a"}, {"id": "007", "text": "b"}])) == [2, 0, 0, 0]
    assert counts(send("items", b'{"id":7,"status":"error"}\n{"id":"007","text":"b"}\n')) == [0, 1, 1, 0]
    assert data_of("7") == {"id": 7, "text": "a", "status": "error"}


def test_bad_rows_are_listed_in_order_and_the_rest_go_in(send):
    reply = send("items", b'{"id":"a"}\n{"ID":"b","idd":1}\n{"id":\n[1]\n{"id":"c"}').json()
    assert [each["row"] for each in reply["rejected"]] == [2, 3, 4]
    assert "Did you mean 'idd'" in reply["rejected"][0]["reason"]
    assert sorted(Item.objects.values_list("external_id", flat=True)) == ["a", "c"]


def test_repairs_and_repeated_ids_are_reported(send):
    body = b'{"id":"a","t":"x\\u0000"}\n{"id":"b","score":NaN}\n{"id":"a","t":"y"}'
    warnings = {each["message"]: each["rows"] for each in send("items", body).json()["warnings"]}
    assert warnings == {REPLACED_CHARACTER: [1], DROPPED_NUMBER: [2], REPEATED_ID: [3]}


@pytest.mark.parametrize("body", [b"", b"hello", b"{", b"[" * 100_000, b"\xff\xfe\x00"], ids=range(5))
def test_a_body_without_a_readable_row_is_refused(send, body):
    assert send("items", body).status_code == 400


def test_too_many_rows_store_nothing(send, monkeypatch):
    monkeypatch.setattr(api, "MAX_ROWS_PER_REQUEST", 2)
    assert send("items", [{"id": n} for n in range(3)]).status_code == 413
    assert not Item.objects.exists()


def test_a_body_that_inflates_past_the_limit_is_refused(send):
    reply = send("items", gzip.compress(b" " * (65 * MB), 1), headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")


def test_too_many_requests_are_refused_before_the_body_is_read(project, send, valkey):
    project.organisation.max_requests_per_minute = 0
    project.organisation.save()
    reply = send("items", [{"id": "a"}])
    assert (reply.status_code, int(reply["Retry-After"]) <= 60, Item.objects.count()) == (429, True, 0)


def test_queries_do_not_grow_with_the_batch(send, django_assert_max_num_queries):
    send("items", [{"id": "first"}])
    with django_assert_max_num_queries(10):
        assert counts(send("items", [{"id": n, "text": "x"} for n in range(1500)])) == [1500, 0, 0, 0]


def test_the_storage_limit_refuses_growth_but_not_a_retry(project, send):
    project.organisation.max_storage_mb = 1
    project.organisation.save()
    first, second = ([{"id": name, "text": secrets.token_urlsafe(500_000)}] for name in "ab")
    assert send("items", first).status_code == 200
    refused = send("items", second)
    assert (refused.status_code, refused.json()["code"]) == (507, "storage_full")
    assert counts(send("items", first)) == [0, 0, 1, 0]
    assert Item.objects.count() == 1

    Item.objects.all().delete()
    measure_storage()
    assert send("items", second).status_code == 200


def test_labels_make_gold_and_are_safe_to_repeat(send):
    send("items", [{"id": 1}, {"id": 2}])
    labels = [
        {"item": 1, "annotator": "annotator-1", "answers": {"outcome": "Success"}, "saw_verdict": True},
        {"item": "2", "annotator": "annotator-1", "answers": {"outcome": "sucess"}},
        {"item": "3", "annotator": "annotator-1", "answers": {"outcome": "success"}},
        {"item": "2", "answers": {"outcome": "success"}},
        {"item": None, "annotator": "annotator-1", "answers": {"outcome": "success"}},
    ]
    reply = send("labels", labels)
    assert counts(reply) == [1, 0, 0, 4]
    reasons = [each["reason"] for each in reply.json()["rejected"]]
    for reason, words in zip(
        reasons, ["'success'?", "no item '3'", "annotator: is", "id should"], strict=True
    ):
        assert words in reason
    assert counts(send("labels", "\n".join(map(json.dumps, labels)))) == [0, 0, 1, 4]
    assert (Gold.objects.get().value, Label.objects.get().blind) == ("success", False)


def test_a_span_is_checked_against_its_text(configure, send):
    configure(annotation_schemes=[{"annotation_type": "span", "name": "errors", "labels": ["wrong"]}])
    send("items", [{"id": "a", "text": "Ship it 🚀 today"}])
    labels = [
        {"item": "a", "annotator": f"annotator-{end}", "answers": {"errors": [span | {"end": end}]}}
        for span in [{"start": 10, "label": "wrong"}]
        for end in (15, 16)
    ]
    assert counts(send("labels", labels)) == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("role", "items", "labels"), [("ingest", 200, 403), ("annotator", 403, 403), ("viewer", 403, 403)]
)
def test_who_may_send(project, person, role, items, labels):
    client = person(role).api
    assert client.post(project.url("api-items"), []).status_code == items
    assert client.post(project.url("api-labels"), []).status_code == labels
