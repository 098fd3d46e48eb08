"""Goes just past each limit on a request, with the web processes' memory capped, and times the refusal."""

import gzip
import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import psutil
from django.conf import settings

from annotation.labels import MAX_NOTE_LENGTH
from annotation.models import MAX_ID_LENGTH, Item
from benchmarks.client import Reply
from benchmarks.harness import Assay, fill, outcome, report, running
from ingestion.limits import MAX_BODY_BYTES, MAX_COLUMNS, MAX_ROW_BYTES, MAX_ROWS_PER_REQUEST, MB
from judging.settings import MAX_RUBRIC_LENGTH
from tenancy import text, yaml_text
from tenancy.models import Organisation, Project
from triage import conditions
from triage.settings import MAX_RULES

SPARE_MB = 600
TARGET_SECONDS = 2
WEBHOOK = "/api/traces/webhook"


def nested(depth: int, key: str, inside: Any) -> Any:
    return nested(depth - 1, key, {key: inside}) if depth else inside


def cases(assay: Assay, project: Project) -> Iterator[tuple[str, Callable[[], Reply]]]:
    api = assay.api(project)
    post, put = partial(api.post, check=False), partial(api.request, "PUT", check=False)
    too_long = b" " * (MAX_BODY_BYTES + 1)
    inflating = gzip.compress(too_long)
    for path in ("items/", "labels/", "verdicts/", WEBHOOK, "/v1/traces"):
        yield f"Body, {path}", partial(post, path, body=too_long)
        yield (
            f"Inflated body, {path}",
            partial(post, path, body=inflating, headers={"Content-Encoding": "gzip"}),
        )
    for path in ("items/", WEBHOOK):
        yield f"Rows, {path}", partial(post, path, [{"id": n} for n in range(MAX_ROWS_PER_REQUEST + 1)])
        yield f"Row size, {path}", partial(post, path, [{"id": "big", "text": "x" * MAX_ROW_BYTES}])
        yield f"Nesting, {path}", partial(post, path, [{"id": "deep"} | nested(text.MAX_DEPTH + 1, "in", 1)])
        yield f"Id, {path}", partial(post, path, [{"id": "x" * (MAX_ID_LENGTH + 1)}])
    headings = ",".join(["id", *(f"c{n}" for n in range(MAX_COLUMNS))]).encode()
    upload = api.post("imports/?name=wide.csv", body=headings + b"\n1" + b",2" * MAX_COLUMNS).json()["id"]
    yield "Columns", partial(api.get, f"imports/{upload}/preview/", check=False)
    doubling = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(17))
    for name, yaml in {
        "size": "#" * (yaml_text.MAX_YAML_BYTES + 1),
        "nesting": "a: " + "[" * (yaml_text.MAX_DEPTH + 1) + "]" * (yaml_text.MAX_DEPTH + 1),
        "aliases": doubling,
    }.items():
        yield f"Project file's {name}", partial(put, "project-file/", {"text": yaml})
    when = {"field": "status", "exists": True}
    yield "Rules", partial(put, "triage/", {"rules": [{"when": when}] * (MAX_RULES + 1)})
    yield (
        "Rule's nesting",
        partial(put, "triage/", {"rules": [{"when": nested(conditions.MAX_DEPTH + 1, "not", when)}]}),
    )
    yield "Other bodies", partial(put, "triage/", body=b" " * (settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1))
    yield "Rubric", partial(post, "rubrics/estimate/", {"rubric": "x" * (MAX_RUBRIC_LENGTH + 1)})
    submit = f"assignments/{api.post('queue/next/').json()['assignment']}/submit/"
    yield "Note", partial(post, submit, {"answers": outcome(1), "note": "x" * (MAX_NOTE_LENGTH + 1)})
    organisation = Organisation.objects.filter(pk=project.organisation_id)
    organisation.update(max_storage_mb=1, storage_bytes=MB)
    yield "Storage", partial(post, "items/", [{"id": "one more"}])
    organisation.update(max_storage_mb=None, max_requests_per_minute=0)
    yield "Rate", partial(post, WEBHOOK, {"id": "one more"})


def cap_memory() -> None:
    web = psutil.Process(int((settings.ASSAY_HOME / "web.pid").read_text()))
    for process in web.children():
        cap = process.memory_info().data + SPARE_MB * MB
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))


def main() -> None:
    with running() as assay, assay.project() as project:
        fill(project, 10)
        cap_memory()
        for name, send in cases(assay, project):
            started = time.perf_counter()
            try:
                reply = send()
            except ConnectionError:  # The server refused by the headers, and hung up on the rest.
                said, refused = "connection closed", True
            else:
                why = reply.json()
                why = why.get("error") or next((row["reason"] for row in why.get("rejected", [])), "")
                said, refused = f"{reply.status} {why[:70]}", bool(why) and reply.status not in (500, 503)
            seconds = time.perf_counter() - started
            met = refused and seconds < TARGET_SECONDS
            report(name, f"{seconds:.2f} s, {said}", target=f"refused in {TARGET_SECONDS} s", met=met)
        report(
            "Items stored by refused requests",
            Item.objects.count() - 10,
            target="0",
            met=Item.objects.count() == 10,
        )


if __name__ == "__main__":
    main()
