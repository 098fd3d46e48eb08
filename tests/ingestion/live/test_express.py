import json
import logging
import threading
import time

import pytest
from django.db import connection
from django.utils import timezone

from annotation.models import Item
from config.logs import JSONFormatter
from ingestion.push import express, generic, grouping
from ingestion.push.grouping import Grouper
from tenancy.access import project_of_keys
from tenancy.keys import digest_of, revoke_key
from tenancy.models import ApiKey, Organisation, Project
from tenancy.roles import Permission
from tests.conftest import JSONClient
from tests.ingestion.live.web_process import WebProcess

WEBHOOK = express.PATH


def sender(key, process=None):
    client = JSONClient(headers={"X-API-Key": key}, raise_request_exception=False)
    client.handler = process or WebProcess()
    return client


def test_a_single_trace_takes_two_statements(person, django_assert_num_queries):
    api = sender(person("ingest").key)
    api.post(WEBHOOK, {"id": "first"})
    # The key; the item with its payload. The test's own transaction adds a savepoint.
    with django_assert_num_queries(2 + 2):
        assert api.post(WEBHOOK, {"id": "t", "input": "Hi"}).json()["created"] == 1


def test_traces_committed_together_each_get_their_own_answer(transactional_db, person):
    key, replies = person("ingest").key, []
    client = sender(key)
    client.post(WEBHOOK, {"id": "shared"})

    def send(number):
        own = sender(key, client.handler)
        for turn in range(10):
            for body in ({"id": f"{number}-{turn}"}, {"id": "shared", f"{number}-{turn}": 1}, {"id": []}):
                replies.append((body["id"], own.post(WEBHOOK, body).json()))
        connection.close()

    threads = [threading.Thread(target=send, args=[number]) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(replies) == 180
    for name, reply in replies:
        if name == []:
            assert "id should be text" in reply["error"]
        else:
            assert (reply["trace_id"], reply["updated" if name == "shared" else "created"]) == (name, 1)
    assert Item.objects.count() == len(Item.objects.get(external_id="shared").content.data) == 61


@pytest.fixture
def burst(transactional_db, person, monkeypatch):
    """Sends one trace, then others in order while it is being committed. Gives the others' statuses."""
    key = person("ingest").key
    first = sender(key)
    first.post(WEBHOOK, {"id": "warm"})
    statuses, arrived = {}, threading.Semaphore(0)
    join, admit = Grouper.join, express.admit

    def noting(*arguments):
        arrived.release()
        join(*arguments)

    def send(name):
        client = sender(key, first.handler)
        statuses[name] = client.post(WEBHOOK, {"id": name}).status_code
        connection.close()

    def burst(names, meanwhile=lambda: None):
        threads = [threading.Thread(target=send, args=[name]) for name in names]

        def slowly(*arguments):
            monkeypatch.setattr(express, "admit", admit)
            monkeypatch.setattr(Grouper, "join", noting)
            meanwhile()
            for thread in threads:
                thread.start()
                assert arrived.acquire(timeout=10)
                time.sleep(0.005)
            return admit(*arguments)

        monkeypatch.setattr(express, "admit", slowly)
        assert first.post(WEBHOOK, {"id": "first"}).status_code == 200
        for thread in threads:
            thread.join()
        return statuses

    return burst


def test_a_key_revoked_during_a_burst_is_refused_at_once(burst):
    assert burst(["a", "b"], lambda: revoke_key(ApiKey.objects.get(), actor=None)) == {"a": 401, "b": 401}
    assert set(Item.objects.values_list("external_id", flat=True)) == {"warm", "first"}


def test_each_key_in_a_group_is_checked(person):
    keys = {name: digest_of(person("ingest", name=name).key) for name in ("good", "revoked", "also")}
    keys |= {"viewer": digest_of(person("viewer").key), "unknown": digest_of("")}
    revoke_key(ApiKey.objects.get(digest=keys["revoked"]), actor=None)
    group = [express._Sent(key, {"id": name}) for name, key in keys.items()]
    WebProcess().application._commit("", group)
    assert [sent.data["id"] for sent in group if sent.receipt] == ["good", "also"]
    assert set(Item.objects.values_list("external_id", flat=True)) == {"good", "also"}


def test_a_key_of_another_project_never_passes_with_this_ones(person, make_project):
    keys = [
        digest_of(person("ingest").key),
        digest_of(person("ingest", project=make_project(slug="other")).key),
    ]
    project, allowed = project_of_keys(keys, Permission.INGEST)
    assert allowed == {keys[project.slug == "other"]}


def test_a_change_to_the_project_or_its_organisation_holds_from_the_next_trace(project, person):
    api = sender(person("ingest").key)
    assert api.post(WEBHOOK, {"id": "a"}).status_code == 200
    Project.objects.update(archived_at=timezone.now())
    assert api.post(WEBHOOK, {"id": "b"}).status_code == 409
    Project.objects.update(archived_at=None)
    assert api.post(WEBHOOK, {"id": "b"}).status_code == 200
    Organisation.objects.update(max_storage_mb=0)
    assert api.post(WEBHOOK, {"id": "c"}).status_code == 507


def test_a_trace_that_causes_a_fault_fails_alone(burst, monkeypatch):
    read = generic.read
    monkeypatch.setattr(
        generic, "read", lambda data, keys: 1 / 0 if data["id"] == "bad" else read(data, keys)
    )
    assert burst(["a", "bad", "b"]) == {"a": 200, "bad": 500, "b": 200}
    assert set(Item.objects.values_list("external_id", flat=True)) == {"warm", "first", "a", "b"}


def test_the_short_way_answers_and_logs_as_the_view_does(person, caplog):
    someone = person("ingest")
    with caplog.at_level(logging.INFO, "assay.requests"):
        replies = [
            client.post(WEBHOOK, {"id": name})
            for name, client in zip("ab", [sender(someone.key), someone.api], strict=True)
        ]
    assert replies[0].wsgi_request is None
    assert replies[0].content == replies[1].content.replace(b'"b"', b'"a"')
    short, long = (
        json.loads(JSONFormatter().format(record)) | {"time": 0, "ms": 0} for record in caplog.records
    )
    assert short == long


def test_plain_http_is_still_sent_on_to_https(person, settings):
    settings.SECURE_PROXY_SSL_HEADER, settings.SECURE_SSL_REDIRECT = ("HTTP_X_FORWARDED_PROTO", "https"), True
    api = sender(person("ingest").key)
    assert api.post(WEBHOOK, {"id": "a"}).status_code == 301
    assert api.post(WEBHOOK, {"id": "b"}, headers={"X-Forwarded-Proto": "https"}).status_code == 200
    assert Item.objects.get().external_id == "b"


def test_a_crowd_is_waited_for_and_a_lone_thread_is_not(monkeypatch):
    monkeypatch.setattr(grouping, "LINGER_SECONDS", 600)
    groups, others = [], []

    def deal_with(key, works):
        groups.append(sorted(works))
        if works == ["second"]:
            others.append(start("behind"))
            while key not in grouper._gathering:
                time.sleep(0.001)

    def start(work):
        (thread := threading.Thread(target=grouper.join, args=["key", work], daemon=True)).start()
        return thread

    grouper = Grouper(deal_with)
    for thread in map(start, ["first", "second", "back"]):
        thread.join(10)
    others[0].join(10)
    assert groups == [["first"], ["second"], ["back", "behind"]]

    monkeypatch.setattr(grouping, "LINGER_SECONDS", 0.001)
    start("left alone").join(10)
    monkeypatch.setattr(grouping, "LINGER_SECONDS", 600)
    start("again").join(10)
    assert groups[3:] == [["left alone"], ["again"]]
