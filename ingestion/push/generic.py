"""A trace sent as one JSON object. It is stored as it came, with an id and a status for triage."""

from collections.abc import Mapping
from typing import Any

import msgspec

from annotation.display.automatic import TASKS, TRACES
from annotation.display.settings import ItemProperties
from annotation.items import NewItem
from annotation.traces import as_text, read_trace
from annotation.traces.steps import first_of, has_failed
from ingestion.rows import as_id, content_id
from tenancy.errors import Refused

# The sender's own status, kept when an error in the trace overrules it.
REPORTED = "reported_status"
CONTENT_KEYS = (*TASKS, *TRACES, "output")
_STEP_LISTS = (*TRACES, "spans", "observations")
_NESTED = (*_STEP_LISTS, "content", "children")
_FAILURES = ("error", "failed", "failure")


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
    status = data.get("status")
    if as_text(status).lower() not in _FAILURES and _has_error(data):
        data |= {"status": "error", REPORTED: status}
    return data


def _as_sent(data: Mapping[str, Any]) -> dict[str, Any]:
    sent = dict(data)
    if REPORTED in sent and sent.get("status") == "error":
        sent["status"] = sent.pop(REPORTED)
        if sent["status"] is None:
            del sent["status"]
    return sent


def _has_error(data: dict[str, Any]) -> bool:
    # Most traces hold none of these words, and looking costs far less than reading their steps.
    text = msgspec.json.encode(data).lower()
    if not (b"error" in text or b"fail" in text or b"exception" in text or b"traceback" in text):
        return False
    if _is_marked(data):
        return True
    # A result that only reads like an error does not overrule the sender.
    return data.get("status") is None and any(
        step.failed for key in TRACES if isinstance(data.get(key), list) for step in read_trace(data[key])
    )


def _is_marked(element: Any) -> bool:
    if isinstance(element, list):
        return any(map(_is_marked, element))
    if not isinstance(element, dict):
        return False
    return (
        has_failed(element)
        or "error" in (element.get("role"), element.get("step_type"), element.get("type"))
        or any(_is_marked(element[key]) for key in _NESTED if key in element)
    )
