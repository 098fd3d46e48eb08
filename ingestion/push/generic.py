"""A trace sent as one JSON object. It is stored as it came, with an id and a status for triage."""

from collections.abc import Mapping
from typing import Any

from annotation.display.automatic import TASKS, TRACES
from annotation.display.settings import ItemProperties
from annotation.items import NewItem
from annotation.traces.steps import first_of
from ingestion.failures import hides_error
from ingestion.rows import as_id, content_id
from tenancy.errors import Refused

# The sender's own status, kept when an error in the trace overrules it.
REPORTED = "reported_status"
CONTENT_KEYS = (*TASKS, *TRACES, "output")


def read(data: dict[str, Any], properties: ItemProperties) -> NewItem:
    if not data:
        raise Refused('The trace is empty. Send at least {"input": "…", "output": "…"}.')
    sent_id = first_of(data, (properties.id_key, "id", "trace_id"))
    trace_id = content_id(data) if sent_id is None else as_id(sent_id)
    data[properties.id_key] = trace_id
    # `task` beside an input is a kind of task, not its wording.
    task = first_of(
        data, ("task_description",) if "input" in data else ("task_description", "task", "description")
    )
    if isinstance(task, str):
        data.setdefault(properties.text_key, task)
    return NewItem(trace_id, _with_status(data))


def merge(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return _with_status(_as_sent(old) | _as_sent(new))


def count_steps(data: Mapping[str, Any]) -> int:
    return next((len(data[key]) for key in ("steps", *TRACES) if isinstance(data.get(key), list)), 0)


def _with_status(data: dict[str, Any]) -> dict[str, Any]:
    if hides_error(data):
        data |= {"status": "error", REPORTED: data.get("status")}
    return data


def _as_sent(data: Mapping[str, Any]) -> dict[str, Any]:
    sent = dict(data)
    if REPORTED in sent and sent.get("status") == "error":
        sent["status"] = sent.pop(REPORTED)
        if sent["status"] is None:
            del sent["status"]
    return sent
