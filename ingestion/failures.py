"""Whether a plain trace holds an error anywhere. Every row that is loaded comes by here, so it is quick."""

from collections.abc import Mapping
from typing import Any

import msgspec

from annotation.display.automatic import TRACES
from annotation.traces import read_trace
from annotation.traces.steps import has_failed

_FAILURES = ("error", "failed", "failure")
_NESTED = frozenset((*TRACES, "spans", "observations", "content", "children"))
_MARKS = frozenset(("error", "is_error", "level", "role", "step_type", "type"))
_OUTCOMES = frozenset(("status", "error", "is_error", "level"))
_TELLING = _NESTED | _MARKS
_SPEAKERS = ("user", "assistant", "system")
# What a table's `error` column holds in the rows that have none.
_NO_ERROR = ("none", "null", "nan", "n/a", "na", "no", "false", "0", "-")


def hides_error(data: Mapping[str, Any]) -> bool:
    """Whether it holds an error that its own `status` does not report."""
    if _TELLING.isdisjoint(data):
        return False
    status = data.get("status")
    if type(status) is str and status.lower() in _FAILURES:
        return False
    if not _MARKS.isdisjoint(data):
        none = type(error := data.get("error")) is str and error.strip().lower() in _NO_ERROR
        if _says_so({**data, "error": None} if none else data):
            return True
    for key in _NESTED.intersection(data):
        # A result that only reads like an error does not overrule the sender.
        if not _is_talk(steps := data[key]) and (
            _is_marked(steps) or (status is None and key in TRACES and _reads_as_failed(steps))
        ):
            return True
    return False


def with_status(data: Mapping[str, Any], signals: Mapping[str, Any]) -> Mapping[str, Any]:
    """`signals`, with `status: error` for as long as the whole payload hides an error."""
    # A trace that was assembled from spans has its status already, which leaves out evaluators' errors.
    if hides_error(data) and "n_spans" not in data:
        return {**signals, "status": "error"}
    if "status" in signals:
        return {key: value for key, value in signals.items() if key != "status"}
    return signals


def _is_talk(steps: Any) -> bool:
    """Whether these are messages of text and nothing more, as most are."""
    try:
        for step in steps:
            if len(step) != 2 or type(step["content"]) is not str or step["role"] not in _SPEAKERS:
                return False
    except (TypeError, KeyError):
        return False
    return True


def _says_so(element: Mapping[str, Any]) -> bool:
    return "error" in (element.get("role"), element.get("step_type"), element.get("type")) or (
        not _OUTCOMES.isdisjoint(element) and has_failed(element)
    )


def _is_marked(element: Any) -> bool:
    if type(element) is list:
        return any(map(_is_marked, element))
    if type(element) is not dict:
        return False
    if _says_so(element):
        return True
    for key in _NESTED.intersection(element):  # noqa: SIM110
        if _is_marked(element[key]):
            return True
    return False


def _reads_as_failed(steps: Any) -> bool:
    if type(steps) is not list:
        return False
    # Most traces hold none of these words, and looking costs far less than reading their steps.
    text = msgspec.json.encode(steps).lower()
    worth_reading = b"error" in text or b"fail" in text or b"exception" in text or b"traceback" in text
    return worth_reading and any(step.failed for step in read_trace(steps))
