"""A Langfuse server on loopback, in its v3 or v4 generation, with the faults that real ones show.

`with FakeLangfuse("v4") as server:` gives `server.url`, and `server.source()` is its project-file entry.
"""

import base64
import json
import math
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.fakes import langfuse_rows as rows
from tests.fakes.langfuse_rows import PROJECT, stamp

PUBLIC_KEY, SECRET_KEY = "pk-lf-test", "sk-lf-only-for-tests"
VERSIONS = {"v3": "3.150.0", "v4": "4.60.0"}


class Refusal(Exception):
    def __init__(self, status, message="", **headers):
        self.status, self.message, self.headers = status, message, headers


class Call:
    def __init__(self, method, path, query, body):
        self.method, self.path, self.query, self.body = method, path, query, body
        self.at, self.status, self.reply = time.monotonic(), None, None

    def get(self, name, default=None):
        return self.query.get(name, [default])[0]

    def window(self, start, end):
        """Times are compared as text, which `stamp` keeps in one spelling."""
        return [
            stamp(
                datetime.fromisoformat(
                    self.get(name, "2020-01-01T00:00Z" if name == start else "2100-01-01T00:00Z")
                )
            )
            for name in (start, end)
        ]

    def limit(self, most):
        if not 1 <= (limit := int(self.get("limit", 50))) <= most:
            raise Refusal(400, f"limit must be at most {most}")
        return limit


class FakeLangfuse:
    def __init__(self, generation="v4", *, page_size=1000, empty_pages=False, version=None):
        self.generation, self.version = generation, version or VERSIONS[generation]
        self.secret_key = SECRET_KEY
        # No cursor's page is longer than this, and with `empty_pages` every other one has no rows.
        self.page_size, self.empty_pages = page_size, empty_pages
        # Sees each Call first. It may raise a Refusal, or block.
        self.before = lambda call: None
        # Sees each Call once it has taken effect. A Refusal then is a reply that was lost.
        self.after = lambda call: None
        self.refuses_score = lambda score: False
        self.traces, self.observations = {}, defaultdict(list)
        # Keyed as Langfuse's table is: a score sent again under another day or name is another row.
        self.scores = {}
        self.calls = []
        self._events = set()
        self._lock = threading.RLock()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self._server.handle_error = lambda *arguments: None  # a killed worker drops its connections
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def source(self, **settings):
        return {"api_url": self.url, "public_key": PUBLIC_KEY, "secret_key": SECRET_KEY, **settings}

    def add_trace(
        self, trace_id, at, *, root=True, input="Where is my order?", output="It ships tomorrow.", **context
    ):
        """A trace, and unless it is still to come its root observation, whose id is "root"."""
        context = {"name": "support", "environment": "production", "tags": [], "metadata": {}} | context
        with self._lock:
            self.traces[trace_id] = {
                "id": trace_id,
                "timestamp": stamp(at),
                "input": None,
                "output": None,
                **context,
            }
            if root:
                self.add_root(trace_id, at, input, output)

    def add_root(self, trace_id, at, input, output, **fields):
        with self._lock:
            self.traces[trace_id] |= {"input": input, "output": output}
            name = self.traces[trace_id]["name"]
            self.add_observation(
                trace_id, "root", at, parent=None, name=name, input=input, output=output, **fields
            )

    def add_observation(self, trace_id, observation_id, at, *, parent="root", end=None, **fields):
        """Adding an id again makes a duplicate row, as sending a span twice does."""
        observation = {
            "id": observation_id,
            "traceId": trace_id,
            "parentObservationId": parent,
            "name": observation_id,
            "type": "SPAN",
            "level": "DEFAULT",
            "statusMessage": None,
            "input": None,
            "output": None,
            "model": None,
            "startTime": stamp(at),
            "endTime": stamp(end or at),
            "updatedAt": stamp(datetime.now(UTC)),
        }
        with self._lock:
            self.observations[trace_id].append(observation | fields)

    def add_score(self, trace_id, name, value, *, at=None, id=None, **fields):
        kind = (
            "BOOLEAN" if isinstance(value, bool) else "CATEGORICAL" if isinstance(value, str) else "NUMERIC"
        )
        score = {
            "id": id or f"{trace_id}-{name}",
            "traceId": trace_id,
            "name": name,
            "value": value,
            "dataType": kind,
        }
        self._store_score(score | fields, stamp(at or datetime.now(UTC)))

    def scores_named(self, name):
        with self._lock:
            return [score for score in self.scores.values() if score["name"] == name]

    def _store_score(self, score, timestamp):
        stored = {"source": "API", "environment": "default", "comment": None, "metadata": {}, **score}
        with self._lock:
            self.scores[score["id"], score["name"], timestamp[:10]] = stored | {
                "timestamp": timestamp,
                "updatedAt": stamp(datetime.now(UTC)),
            }

    def answer(self, call, authorization):
        self.calls.append(call)
        expected = "Basic " + base64.b64encode(f"{PUBLIC_KEY}:{self.secret_key}".encode()).decode()
        if call.path != "/health" and authorization != expected:
            raise Refusal(401, "Invalid credentials. Confirm that you've configured the correct host.")
        self.before(call)
        with self._lock:
            status, reply = self._route(call)
        self.after(call)
        return status, reply

    def _route(self, call):
        match self.generation, call.method, call.path.split("/")[1:]:
            case _, "GET", ["health"]:
                return 200, {"status": "OK", "version": self.version}
            case _, "GET", ["projects"]:
                organization = {"id": "org-1", "name": "Acme"}
                return 200, {
                    "data": [
                        {"id": PROJECT, "name": "support-agent", "organization": organization, "metadata": {}}
                    ]
                }
            case "v4", "GET", ["v2", "observations"]:
                return 200, self._list_observations(call)
            case "v4", "GET", ["v3", "scores"]:
                found, meta = self._by_cursor(call, self._scores_in(call), "timestamp", 100)
                fields = call.get("fields", "").split(",")
                return 200, {
                    "data": [rows.score_v3(score, fields) for score in found],
                    "meta": meta | {"limit": call.limit(100)},
                }
            case "v3", "GET", ["traces"]:
                return 200, self._list_traces(call)
            case "v3", "GET", ["traces", quoted] if trace := self.traces.get(unquote(quoted)):
                scores = [score for score in self.scores.values() if score["traceId"] == trace["id"]]
                return 200, rows.whole_trace(trace, self._merged(trace["id"]), scores)
            case "v3", "GET", ["v2", "scores"]:
                newest_first = sorted(
                    self._scores_in(call), key=lambda score: score["timestamp"], reverse=True
                )
                return 200, self._by_number(call, newest_first, rows.score_v2)
            case _, "POST", ["ingestion"]:
                return 207, self._ingest(call.body["batch"])
            case _, "POST", ["scores"]:
                return self._create_scores(call.body)
            case _, "DELETE", ["scores", score_id]:
                self.scores = {key: score for key, score in self.scores.items() if key[0] != score_id}
                return 202, {"message": "Score deletion queued successfully"}
        raise Refusal(404, "Not found")

    def _merged(self, trace_id):
        return list({observation["id"]: observation for observation in self.observations[trace_id]}.values())

    def _in_environment(self, call, trace_id):
        return (
            "environment" not in call.query
            or self.traces[trace_id]["environment"] in call.query["environment"]
        )

    def _list_observations(self, call):
        since, until = call.window("fromStartTime", "toStartTime")
        trace_ids, ended = self.observations, ""
        for condition in json.loads(call.get("filter", "[]")):
            match condition:
                case {"type": "stringOptions", "column": "traceId", "operator": "any of", "value": list(ids)}:
                    trace_ids = ids
                case {"type": "datetime", "column": "endTime", "operator": ">=", "value": str(value)}:
                    ended = stamp(datetime.fromisoformat(value))
                case _:
                    raise Refusal(400, f"Invalid filter: {condition}")
        matching = [
            observation
            for trace_id in trace_ids
            for observation in self.observations.get(trace_id, ())
            if since <= observation["startTime"] < until
            and (observation["endTime"] or "") >= ended
            and self._in_environment(call, trace_id)
        ]
        found, meta = self._by_cursor(call, matching, "startTime", 1000)
        fields = call.get("fields", "core,basic").split(",")
        expanded = call.get("expandMetadata", "").split(",")
        return {
            "data": [
                rows.observation_v2(row, self.traces[row["traceId"]], fields, expanded) for row in found
            ],
            "meta": meta,
        }

    def _scores_in(self, call):
        since, until = call.window("fromTimestamp", "toTimestamp")
        return [score for score in self.scores.values() if since <= score["timestamp"] < until]

    def _by_cursor(self, call, matching, time_key, most):
        size = min(call.limit(most), self.page_size)
        after, was_empty = (
            json.loads(base64.urlsafe_b64decode(call.get("cursor"))) if call.get("cursor") else (None, False)
        )

        def key(row):
            return [row[time_key], row["traceId"], row["id"], row["updatedAt"]]

        rest = sorted((row for row in matching if after is None or key(row) < after), key=key, reverse=True)
        empty = self.empty_pages and not was_empty and bool(rest)
        found = [] if empty else rest[:size]
        if len(found) == len(rest):
            return found, {}
        position = [key(found[-1]) if found else after, empty]
        return found, {"cursor": base64.urlsafe_b64encode(json.dumps(position).encode()).decode()}

    def _list_traces(self, call):
        since, until = call.window("fromTimestamp", "toTimestamp")
        matching = [
            trace
            for trace in self.traces.values()
            if since <= trace["timestamp"] < until and self._in_environment(call, trace["id"])
        ]
        matching.sort(key=lambda trace: trace["timestamp"], reverse=call.get("orderBy") != "timestamp.asc")
        fields = call.get("fields", "core,io,scores,observations,metrics").split(",")
        return self._by_number(
            call, matching, lambda trace: rows.listed_trace(trace, self._merged(trace["id"]), fields)
        )

    def _by_number(self, call, matching, describe):
        page, limit = int(call.get("page", 1)), min(call.limit(100), self.page_size)
        meta = {
            "page": page,
            "limit": limit,
            "totalItems": len(matching),
            "totalPages": math.ceil(len(matching) / limit),
        }
        return {"data": [describe(row) for row in matching[(page - 1) * limit : page * limit]], "meta": meta}

    def _ingest(self, events):
        reply = {"successes": [], "errors": []}
        for event in events:
            if event["type"] != "score-create" or self.refuses_score(event["body"]):
                reply["errors"].append({"id": event["id"], "status": 400, "message": "Invalid request data"})
                continue
            if event["id"] not in self._events:
                self._events.add(event["id"])
                self._store_score(event["body"], stamp(datetime.fromisoformat(event["timestamp"])))
            reply["successes"].append({"id": event["id"], "status": 201})
        return reply

    def _create_scores(self, scores):
        if not isinstance(scores, list) or tuple(map(int, self.version.split("."))) < (4, 59):
            raise Refusal(400, "Invalid request data")
        accepted = [score for score in scores if not self.refuses_score(score)]
        for score in accepted:
            sent_at = (
                datetime.fromisoformat(score["timestamp"]) if "timestamp" in score else datetime.now(UTC)
            )
            self._store_score(score, stamp(sent_at))
        if rejected := len(scores) - len(accepted):
            return 207, {
                "accepted": len(accepted),
                "rejected": rejected,
                "errors": [{"message": "Invalid request data"}] * rejected,
            }
        return 202, {"message": "Accepted"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle_one(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        call = Call(
            self.command,
            url.path.removeprefix("/api/public"),
            parse_qs(url.query),
            json.loads(body or "null"),
        )
        headers = {}
        try:
            call.status, call.reply = self.server.fake.answer(call, self.headers.get("Authorization"))
        except Refusal as refusal:
            call.status, call.reply, headers = refusal.status, {"message": refusal.message}, refusal.headers
        content = json.dumps(call.reply).encode()
        self.send_response_only(call.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = handle_one

    def log_message(self, *arguments):
        pass
