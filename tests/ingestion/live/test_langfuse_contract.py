"""The fake is held to Langfuse's own description of its API and to its SDK, and so are our requests."""

import re
from functools import cache

import pytest
import yaml
from jsonschema import Draft202012Validator

from annotation.items import item_named
from annotation.labels import adjudicate
from tests.fakes.langfuse import PUBLIC_KEY, SECRET_KEY, FakeLangfuse
from tests.public_data import FOLDER, needs_public_data


def with_nulls(schema):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    if isinstance(schema, list):
        return list(map(with_nulls, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: with_nulls(value) for key, value in schema.items() if key != "nullable"}
    return {"anyOf": [plain, {"type": "null"}]} if schema.get("nullable") is True else plain


@cache
def specification():
    return with_nulls(yaml.load((FOLDER / "langfuse-openapi.yml").read_bytes(), yaml.CSafeLoader))


def validate(value, content):
    schema = content["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": specification()["components"]}).validate(value)


def fill(server, ago):
    server.page_size, server.empty_pages = 2, True
    for name, value in (("a", 0.5), ("b", False), ("c", "rude")):
        server.add_trace(name, ago(minutes=5), tags=["beta"], input={"question": name})
        server.add_observation(
            name, "ask", ago(minutes=4), type="GENERATION", model="m", level="ERROR", statusMessage="No"
        )
        server.add_score(
            name, f"score-{name}", value, at=ago(minutes=3), observationId="ask" if name == "a" else None
        )


@needs_public_data
@pytest.mark.parametrize(("generation", "version", "routes"), [("v3", "3.150.0", 6), ("v4", "4.16.0", 5)])
def test_requests_and_replies_match_the_specification(
    generation, version, routes, connect, poll, person, ago
):
    with FakeLangfuse(generation, version=version) as server:
        fill(server, ago)
        connect(server, writeback=True, environments=["production"])
        adjudicate(person().access, item_named("a"), {"outcome": "success"})
        poll()
        poll()
    answered = set()
    for call in (call for call in server.calls if call.status != 404):
        path = "/api/public" + re.sub(r"^/traces/.+", "/traces/{traceId}", call.path)
        operation = specification()["paths"][path][call.method.lower()]
        assert set(call.query) <= {parameter["name"] for parameter in operation.get("parameters", [])}
        if call.body:
            validate(call.body, operation["requestBody"])
        validate(call.reply, operation["responses"][str(call.status)])
        answered.add(path)
    assert len(answered) == routes


def test_the_official_sdk_reads_and_writes_the_fake(ago):
    from langfuse.api import LangfuseAPI
    from langfuse.api.scores import CreateScoreRequest

    def everything(get_many, **query):
        rows, cursor = [], None
        while True:
            page = get_many(cursor=cursor, **query)
            rows += page.data
            if not (cursor := page.meta.cursor):
                return rows

    with FakeLangfuse("v4") as server:
        fill(server, ago)
        sdk = LangfuseAPI(base_url=server.url, username=PUBLIC_KEY, password=SECRET_KEY)
        observations = everything(
            sdk.observations.get_many,
            fields="core,basic,io,model,trace_context",
            from_start_time=ago(hours=1),
        )
        scores = everything(sdk.scores.get_many, fields="details,subject")
        sdk.scores.create(
            request=[
                CreateScoreRequest(
                    id="s", trace_id="a", name="by-sdk", value=1, data_type="NUMERIC", timestamp=ago(days=1)
                )
            ]
        )
        assert sdk.projects.get().data[0].name == "support-agent"
    assert sorted((row.trace_id, row.id, row.is_root_observation) for row in observations) == [
        (name, key, key == "root") for name in "abc" for key in ("ask", "root")
    ]
    assert {(score.value, score.subject.kind) for score in scores} == {
        (0.5, "observation"),
        (False, "trace"),
        ("rude", "trace"),
    }
    assert [score["timestamp"][:10] for score in server.scores_named("by-sdk")] == [f"{ago(days=1):%Y-%m-%d}"]
