import json

import pytest
from django_scopes import scopes_disabled

from annotation.models import Item
from ingestion.langfuse.models import LangfuseSource
from ingestion.langfuse.settings import LangfuseSettings
from tenancy.errors import Refused
from tenancy.models import Activity
from tenancy.outbound import allow_address
from tenancy.sections import update_config
from tenancy.sql import fetch
from tests.fakes.langfuse import PUBLIC_KEY, SECRET_KEY, FakeLangfuse


@pytest.fixture
def server():
    with FakeLangfuse() as server:
        yield server


def test_potatos_block_loads_and_its_secret_is_stored_only_encrypted(
    server, project, drain_jobs, person, ago
):
    server.add_trace("t", ago(hours=30))
    source = {
        "type": "langfuse",
        "api_url": f"{server.url}/api/public/",
        "public_key": "${PK}",
        "api_key": "${SK}",
        "lookback_hours": 48,
    }
    block = {
        "enabled": True,
        "notify_annotators": True,
        "allow_unauthenticated": True,
        "sources": [source | {"token": SECRET_KEY}],
    }
    for _ in range(2):
        warnings = update_config(
            project, {"trace_ingestion": block}, actor=None, environ={"PK": PUBLIC_KEY, "SK": SECRET_KEY}
        )
    drain_jobs()
    assert [warning.split()[0] for warning in warnings] == [
        "trace_ingestion.allow_unauthenticated",
        "trace_ingestion.sources[0].token",
    ]
    assert (LangfuseSource.objects.count(), Item.objects.count()) == (1, 1)
    visible = [
        project.config,
        fetch("SELECT s::text FROM ingestion_langfusesource s"),
        list(Activity.objects.values_list("summary")),
        person().api.get(project.url("api-sources")).json(),
        person().client.get(project.url("langfuse-source", LangfuseSource.objects.get().pk)).text,
    ]
    assert SECRET_KEY not in json.dumps(visible)


def test_a_stored_key_never_follows_a_changed_address(server, connect, project, person, drain_jobs):
    source, manager = connect(server), person()
    with FakeLangfuse() as elsewhere:
        allow_address(project.organisation, elsewhere.url)
        reply = manager.api.patch(project.url("api-source", source.pk), {"api_url": elsewhere.url})
        form = {"api_url": elsewhere.url, "public_key": PUBLIC_KEY, "percent": 100, "poll_interval": 30}
        pages = [
            manager.client.post(project.url("langfuse-source", source.pk), form | extra)
            for extra in ({}, {"test": 1})
        ]
        with pytest.raises(Refused, match="secret key is missing"):
            moved = {"api_url": elsewhere.url, "public_key": PUBLIC_KEY}
            update_config(project, {"trace_ingestion": {"sources": [moved]}}, actor=manager.member)
        drain_jobs()
        assert all("enter the secret key again" in response.text for response in (reply, *pages))
        assert elsewhere.calls == []


def test_a_manager_cannot_reach_a_private_address_until_the_operator_allows_it(
    server, project, person, drain_jobs
):
    manager = person()
    reply = manager.api.post(project.url("api-sources-test"), server.source())
    assert "private address" in reply.json()["error"] and server.calls == []
    allow_address(project.organisation, server.url)
    reply = manager.api.post(project.url("api-sources-test"), server.source()).json()
    assert (reply["project_name"], reply["traces"]) == ("support-agent", "v4")
    assert (
        "refused the keys"
        in manager.api.post(project.url("api-sources-test"), server.source(secret_key="wrong")).text
    )
    assert not LangfuseSource.objects.exists()


def test_a_source_through_the_api(server, project, person, drain_jobs, ago):
    allow_address(project.organisation, server.url)
    server.add_trace("recent", ago(hours=1))
    server.add_trace("old", ago(days=9))
    api = person().api
    created = api.post(project.url("api-sources"), server.source(name="Production"))
    assert (created.status_code, created.json()["health"]) == (201, "starting")
    assert api.post(project.url("api-sources"), server.source()).status_code == 409
    number = created.json()["id"]
    drain_jobs()
    assert (
        api.post(
            project.url("api-source-backfill", number), {"since": ago(days=10).date().isoformat()}
        ).status_code
        == 202
    )
    drain_jobs()
    [status] = api.get(project.url("api-sources")).json()["results"]
    assert (status["name"], status["health"], status["n_traces"], status["api"]) == (
        "Production",
        "live",
        2,
        "v4",
    )
    assert 0 <= status["lag_seconds"] < 60 and status["last_poll"]
    assert api.delete(project.url("api-source", number)).status_code == 204
    assert (Item.objects.count(), api.get(project.url("api-source", number)).status_code) == (2, 404)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"sampel": 0.5}, "Did you mean 'sample'"),
        ({"sample": 0}, "sample"),
        ({"api_url": "langfuse", "secret_key": "k"}, "http://"),
        ({"scores": [{"name": "q", "use": "verdict"}]}, "needs a scheme"),
        (
            {"scores": [{"name": "q", "use": "verdict", "scheme": "outcome", "labels": {"1": "sucess"}}]},
            "success",
        ),
        ({"scores": [{"name": "q"}, {"name": "q"}]}, "listed twice"),
    ],
)
def test_mistakes_are_named(server, connect, project, person, changes, named):
    reply = person().api.patch(project.url("api-source", connect(server).pk), changes)
    assert reply.status_code == 400 and named in reply.json()["error"]


def test_the_file_pauses_only_its_own_sources_and_resumes_them(server, connect, configure, project, person):
    connect(server)
    person().api.post(project.url("api-sources"), server.source(public_key="pk-lf-by-hand", paused=False))

    def paused():
        return [source.settings.paused for source in LangfuseSource.objects.order_by("pk")]

    update_config(project, project.config, actor=person().member, replace=True)
    assert paused() == [False, False]
    assert "was paused" in configure(trace_ingestion={"sources": []})[0]
    assert paused() == [True, False]
    configure(trace_ingestion={"sources": [server.source()]})
    configure(trace_ingestion={"sources": [server.source(public_key="pk-lf-rotated")]})
    assert paused() == [False, False]
    update_config(
        project,
        {"annotation_schemes": project.config["annotation_schemes"]},
        actor=None,
        environ={},
        replace=True,
    )
    assert paused() == [True, False]


def test_another_projects_source_is_not_found(server, connect, make_project, person):
    source, other = connect(server), make_project(org="other")
    api = person(project=other).api
    assert api.delete(other.url("api-source", source.pk)).status_code == 404
    with scopes_disabled():
        assert LangfuseSource.objects.count() == 1


def test_cloud_is_polled_cautiously_unless_told_otherwise():
    def pause(**settings):
        return LangfuseSettings(public_key="pk", **settings).seconds_per_request

    assert (pause(), pause(api_url="https://us.cloud.langfuse.com"), pause(requests_per_minute=600)) == (
        4,
        4,
        0.1,
    )
    assert pause(api_url="https://langfuse.example.com") == 0
