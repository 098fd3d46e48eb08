"""Walks every URL as each role, an outsider and nobody, against the table in routes.txt."""

import json
import re
from pathlib import Path

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from tenancy.models import ProjectRole
from tenancy.scopes import project_scope
from tests.tenancy.tenants import SECRET, furnish, snapshot

API, PAGE = "api/v1/orgs/<slug:org>/projects/<slug:project>/", "admin/p/<slug:org>/<slug:project>/"
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
MAY = {
    "owner": {"review", "read", "ingest", "manage"},
    "manager": {"review", "read", "ingest", "manage"},
    "annotator": {"review"},
    "viewer": {"read"},
    "ingest": {"ingest"},
}
ENTER = {
    "logged-in": {"owner", "manager", "project manager", "annotator", "viewer"},
    "admin": {"owner", "manager", "project manager", "viewer"},
    "managers": {"owner", "manager", "project manager"},
    "organisation-managers": {"owner", "manager"},
    "operator": set(),
}


def read_table():
    lines = Path(__file__).with_name("routes.txt").read_text().splitlines()
    rows = (re.split(r"\s{2,}", line) for line in lines if line and not line.startswith("#"))
    return {re.sub("^API ?", API, re.sub("^PAGE ?", PAGE, route)).lstrip("/"): rule for route, rule in rows}


TABLE = read_table()


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def entry_of(route):
    starred = (entry for entry in TABLE if entry.endswith("*") and route.startswith(entry[:-1]))
    return route if route in TABLE else next(starred, None)


def project_routes():
    for route in routes():
        if ":" in (rule := TABLE.get(route, "")):
            yield route, dict(need.split(":") for need in rule.split())


def path_of(route, project, ids):
    values = {"org": project.organisation.slug, "project": project.slug, **ids}
    route = re.sub(
        r"\(\?P<app_label>(\w+)\)|\(\?:.*?\)\?|[\^$]|/\?", r"\1", route.replace("path:item", "item_id")
    )
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda argument: str(values[argument[1]]), route)


def call(client, method, path, body=None, *, form=False, undo=True):
    with transaction.atomic():
        if form:
            reply = getattr(client, method.lower())(path, body, follow=not body)
        else:
            reply = client.generic(method, path, json.dumps(body or {}), "application/json")
        text = b"".join(reply) if reply.streaming else reply.content
        transaction.set_rollback(undo)
    return reply.status_code, text.decode(errors="replace")


def session(someone):
    client = Client(raise_request_exception=False)
    client.force_login(someone.user)
    return client


@pytest.fixture
def ours(make_project, person):
    return furnish(make_project(), person, "ours")


@pytest.fixture
def theirs(make_project, person):
    return furnish(make_project(org="other"), person, "zq7theirs")


def test_every_route_is_classified():
    assert [route for route in routes() if entry_of(route) is None] == []
    assert TABLE.keys() - {entry_of(route) for route in routes()} == set()


@pytest.mark.parametrize("role", MAY)
def test_each_role_gets_what_the_table_says_and_no_secret(ours, person, role):
    someone = person(role, ours.project)
    clients = {
        "session": session(someone),
        "key": Client(raise_request_exception=False, headers={"X-API-Key": someone.key}),
    }
    # An owner has no key of that role, and no person has the ingest role.
    clients.pop({"owner": "key", "ingest": "session"}.get(role), None)
    wrong = []
    for route, needs in project_routes():
        path = path_of(route, ours.project, ours.ids)
        for (way, client), (method, need) in ((a, b) for a in clients.items() for b in needs.items()):
            status, text = call(client, method, path)
            allowed = need in MAY[role]
            if (status in (401, 403)) == allowed or status >= 500 or SECRET in text:
                wrong.append((way, method, path, status))
        if role == "manager":
            undeclared = (method for method in METHODS if method not in needs)
            wrong += [(method, path) for method in undeclared if call(clients["key"], method, path)[0] != 405]
    assert wrong == []


def test_outsiders_get_404_and_nobody_gets_no_redirect(ours, theirs, make_project, person):
    sibling = make_project(org="other", slug="sibling")
    neighbour = person("", sibling)
    with project_scope(sibling):
        ProjectRole.objects.create(project=sibling, member=neighbour.member, role="manager")
    outsider = person("owner", ours.project)
    outsiders = [session(outsider), session(neighbour), Client(headers={"X-API-Key": outsider.key})]
    nobody, wrong = Client(), []
    for route, needs in project_routes():
        path = path_of(route, theirs.project, theirs.ids)
        for method in needs:
            if call(nobody, method, path)[0] not in (401, 403):
                wrong.append(("nobody", method, path))
            for client in outsiders:
                status, text = call(client, method, path)
                if "zq7theirs" in text or ("<slug:org>" in route and status != 404):
                    wrong.append(("outsider", method, path, status))
    assert wrong == []
    assert nobody.get(theirs.project.url("overview"), headers={"Accept": "text/html"}).url.startswith(
        "/accounts/login/"
    )


def test_another_tenants_ids_find_nothing_in_paths_queries_and_bodies(ours, theirs, person):
    ids, before = theirs.ids, snapshot(theirs)
    owner = person("owner", ours.project)
    client, wrong = session(owner), []
    item, version, answers = ids["item_id"], ids["version"], {"outcome": "failure"}
    bodies = [
        {"item": item},
        {"item": item, "answers": answers},
        {"items": [item]},
        {"versions": [version]},
        {"base": version, "rubric": "Another"},
        {"items": [item], "rubric": "Another"},
        [{"item": item, "annotator": "rater", "answers": answers}],
        [{"item": item, "judge": "judge", "scheme": "outcome", "samples": ["success"]}],
    ]
    named = [("base", version), ("restore", version), ("withdraw", ids["invitation"]), ("revoke", ids["key"])]
    named += [("action", "delete"), ("action", "review_next"), ("remove", 1)]
    forms = [
        {name: value, "member": ids["member"], "item": ids["item"], "answer.outcome": "failure"}
        for name, value in named
    ] + [{"item": item, "assignment": ids["assignment"], "answer.outcome": "failure"}]
    query = "?" + "&".join(
        f"{name}={version}" for name in ("prompt_version", "version", "before", "after", "base")
    )

    def send(method, path, body=None, form=False):
        status, text = call(client, method, path, body, form=form, undo=False)
        # An id that was sent may be said back.
        if status >= 500 or "zq7theirs" in text.replace(item, ""):
            wrong.append((method, path, body, status))
        return status

    for route, needs in project_routes():
        foreign, own = (path_of(route, ours.project, tenant.ids) for tenant in (theirs, ours))
        for method in needs:
            if (
                foreign != own
                and (status := send(method, foreign, {"answers": answers} if "submit" in route else {}))
                != 404
            ):
                wrong.append((method, foreign, status))
            if method == "GET":
                send(method, f"{own}{query}&item={item}&instance_id={item}&study={ids['study']}")
            elif route.startswith(API) and method != "DELETE":
                for body in bodies:
                    send(method, own, body)
            elif method == "POST":
                for body in forms:
                    send(method, own, body, form=True)
    assert wrong == []
    assert snapshot(theirs) == before


def test_the_admins_own_pages(ours, theirs, person):
    people = {role: person(role, ours.project) for role in ("owner", "manager", "annotator", "viewer")}
    people["project manager"] = limited = person("", ours.project)
    with project_scope(ours.project):
        ProjectRole.objects.create(project=ours.project, member=limited.member, role="manager")
    clients = {role: session(someone) for role, someone in people.items()}
    by_key = Client(headers={"X-API-Key": people["manager"].key})
    wrong = []
    for route in routes():
        rule = TABLE[entry_of(route)]
        if rule not in ENTER:
            continue
        model = route.split("/")[2] if route.startswith("admin/tenancy/") else "user"
        own, foreign = (
            path_of(route, ours.project, dict.fromkeys(("object_id", "id"), tenant.admin_ids[model]))
            for tenant in (ours, theirs)
        )
        wrong += [
            ("nobody", own) for client in (Client(), by_key) if call(client, "GET", own)[0] not in (401, 403)
        ]
        for role, client in clients.items():
            for path in {own, foreign}:
                for method in ("GET", "POST"):
                    status, text = call(client, method, path, form=True)
                    refused = status in (403, 404, 405)
                    if status >= 500 or "zq7theirs" in text or SECRET in text:
                        wrong.append((role, method, path, status))
                    elif (role not in ENTER[rule] or path != own) and not refused:
                        wrong.append((role, method, path, status, "let in"))
                    elif (
                        role in ENTER[rule]
                        and method == "GET"
                        and "<" not in route
                        and "add" not in route
                        and refused
                    ):
                        wrong.append((role, method, path, status, "kept out"))
    assert wrong == []
    before = snapshot(theirs)
    fields = {
        "organisation": theirs.project.organisation_id,
        "name": "KEY",
        "value": "x",
        "shown": "on",
        "starter": "rag",
    }
    for path in ("/admin/tenancy/secret/add/", "/admin/new-project/"):
        assert "valid choice" in clients["owner"].post(path, fields).text
    assert snapshot(theirs) == before
