"""The shapes in which each generation of Langfuse's API gives the fake's traces, observations and scores."""

import json
from datetime import UTC

PROJECT = "project-1"
_UNPRICED = dict.fromkeys(("modelId", "inputPrice", "outputPrice", "totalPrice"))


def stamp(time):
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _pick(row, *keys):
    return {key: row.get(key) for key in keys}


def _as_string(value):
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _cut(value):
    text = _as_string(value)
    return text[:200] if len(text) > 200 else value


def observation_v2(observation, trace, fields, expanded=()):
    row = _pick(observation, "id", "traceId", "startTime", "endTime", "parentObservationId", "type")
    row |= {"projectId": PROJECT, **_UNPRICED}
    is_root = observation.get("isRootObservation", observation["parentObservationId"] is None)
    if "basic" in fields:
        row |= _pick(observation, "name", "level") | _pick(trace, "environment", "userId", "sessionId")
        row |= {"statusMessage": observation["statusMessage"] or "", "isRootObservation": is_root}
    if "time" in fields:
        row |= {"createdAt": observation["updatedAt"], "updatedAt": observation["updatedAt"]}
    if "io" in fields:
        row |= {key: _as_string(observation[key]) for key in ("input", "output")}
    if "metadata" in fields:
        metadata = trace["metadata"] if is_root else observation.get("metadata", {})
        row["metadata"] = {key: value if key in expanded else _cut(value) for key, value in metadata.items()}
    if "model" in fields:
        row["model"] = observation["model"] or ""
    if "usage" in fields:
        row["usageDetails"] = observation.get("usageDetails", {})
    if "trace_context" in fields:
        row |= {"traceName": trace["name"], "tags": trace["tags"]}
    return row


def _trace(trace):
    row = _pick(
        trace, "id", "timestamp", "name", "sessionId", "release", "version", "userId", "tags", "environment"
    )
    return row | {"public": False, "htmlPath": f"/project/{PROJECT}/traces/{trace['id']}"}


def listed_trace(trace, observations, fields):
    content = _pick(trace if "io" in fields else {}, "input", "output", "metadata")
    ids = [observation["id"] for observation in observations] if "observations" in fields else []
    return (
        _trace(trace)
        | content
        | {"observations": ids, "scores": [], "latency": 0 if "metrics" in fields else -1}
    )


_UNSET = dict.fromkeys(
    (
        *("completionStartTime", "version", "promptId", "promptName", "promptVersion", "latency"),
        *("timeToFirstToken", "calculatedInputCost", "calculatedOutputCost", "calculatedTotalCost"),
    )
) | {"modelParameters": {}, "metadata": {}, "usageDetails": {}, "costDetails": {}, **_UNPRICED}


def whole_trace(trace, observations, scores):
    shared = {
        "usage": {"input": 0, "output": 0, "total": 0, "unit": "TOKENS"},
        "environment": trace["environment"],
    }
    return (
        _trace(trace)
        | _pick(trace, "input", "output", "metadata")
        | {
            "observations": [_UNSET | shared | row for row in observations],
            "scores": list(map(score_v2, scores)),
        }
    )


def _score(score):
    row = _pick(score, "id", "name", "source", "timestamp", "updatedAt", "environment", "dataType", "value")
    return row | {"createdAt": score["timestamp"]}


def score_v2(score):
    row = _score(score) | _pick(
        score, "traceId", "observationId", "comment", "metadata", "authorUserId", "configId", "queueId"
    )
    if score["dataType"] == "BOOLEAN":
        return row | {"value": int(score["value"]), "stringValue": str(bool(score["value"]))}
    return row | {"value": 0, "stringValue": score["value"]} if score["dataType"] == "CATEGORICAL" else row


def score_v3(score, fields):
    row = _score(score) | {"projectId": PROJECT}
    if "details" in fields:
        row |= _pick(score, "comment", "metadata", "configId")
    if "subject" in fields:
        row["subject"] = {"kind": "trace", "id": score["traceId"]}
        if score.get("observationId"):
            row["subject"] = {
                "kind": "observation",
                "id": score["observationId"],
                "traceId": score["traceId"],
            }
    return row
