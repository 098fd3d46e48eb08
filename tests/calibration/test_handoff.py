import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

import pytest

from annotation.items import NewItem, set_signals, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Exposure, Gold, Item, Lane
from annotation.queue import next_assignment
from calibration.handoff import tending
from calibration.handoff.models import Certificate, MachineLabel
from judging.connections import ModelSettings, connect_model
from judging.imports import imported_version
from judging.versions import get_version, make_current
from tenancy.errors import Refused
from tenancy.models import Activity
from tests.calibration import simulation as sim
from tests.fakes.llm import KEY, FakeModel
from triage.revisits.lists import wake_listed_jobs

TRAFFIC = range(500)
JUDGES = ("judge-a", "judge-b", "judge-c")
TERMS = {"judges": list(JUDGES), "max_error": 0.1, "checkpoints": [150]}


class Manager:
    """Works through the API, and lets the background jobs catch up after each call."""

    def __init__(self, person, drain_jobs):
        self.person, self.project, self.drain_jobs = person, person.access.project, drain_jobs

    def call(self, method, route, body=None, status=200):
        reply = getattr(self.person.api, method)(self.project.url(route), body or {})
        assert reply.status_code == status, reply.text
        self.project.refresh_from_db()
        return self.status()

    def status(self):
        wake_listed_jobs()
        self.drain_jobs()
        wake_listed_jobs()
        self.drain_jobs()
        return self.person.api.get(self.project.url("api-handoff")).json()

    def audit(self, count, **lookup):
        sim.audit(self.project, self.person.member, count, **lookup)
        return self.status()


@pytest.fixture
def manager(project, configure, person, drain_jobs):
    configure(triage={}, audit={"share": 0.5})
    sim.arrive(project, TRAFFIC)
    return Manager(person(), drain_jobs)


@pytest.fixture
def certified(project, manager):
    sim.judge(project, TRAFFIC, JUDGES)
    manager.audit(200)
    assert manager.call("put", "api-handoff", TERMS)["state"] == "certified"


@pytest.fixture
def on(manager, certified):
    return manager.call("post", "api-handoff-start")


@pytest.fixture
def webhook():
    """A receiver on loopback that is down for its first request."""
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if len(received) > 1 else 503)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret-path", received
        server.shutdown()


def settled():
    return Item.objects.filter(settled=True)


def contrary(judge, name):
    return sim.OTHER[sim.truth(name)]


def test_not_yet_counts_down_to_the_checkpoint_and_looks_once(project, manager):
    sim.judge(project, TRAFFIC, JUDGES)
    assert manager.call("put", "api-handoff", TERMS)["message"] == "Not yet; about 150 more audit labels."
    status = manager.audit(100)
    unflagged = Item.objects.filter(labelled=1, rule="").count()
    assert (status["state"], status["more_labels"], status["certificate"]) == (
        "not_yet",
        150 - unflagged,
        None,
    )
    manager.call("post", "api-handoff-start", status=409)
    certificate = manager.audit(100)["certificate"]
    assert (
        certificate["trained_on"] + certificate["tested_on"]
        == Item.objects.filter(labelled=1, rule="").count()
    )
    shares = [point["share"] for point in certificate["curve"]]
    assert (shares[0], shares[-1]) == (0, 1)
    manager.audit(30)
    assert Certificate.objects.count() == 1
    assert not settled().exists()


def test_labels_outside_the_audit_train_first(project, manager):
    sim.judge(project, TRAFFIC, JUDGES)
    sim.label(project, manager.person.member, Item.objects.filter(audit_member=False)[:120])
    manager.audit(200)
    certificate = manager.call("put", "api-handoff", TERMS)["certificate"]
    assert (certificate["trained_on"], certificate["tested_on"]) == (120, certificate["audit_labels"])


def test_a_useless_judge_gets_nothing(project, manager):
    sim.judge(project, TRAFFIC, JUDGES, lambda judge, name: Random(judge + name).choice(list(sim.OTHER)))
    manager.audit(200)
    status = manager.call("put", "api-handoff", TERMS)
    assert (status["state"], status["certificate"]["threshold"], status["more_labels"]) == (
        "not_yet",
        None,
        None,
    )
    assert "wrong too often" in manager.person.client.get(project.url("handoff")).text


def test_sure_items_are_settled_within_the_promise_and_are_never_gold(project, on):
    labels = MachineLabel.objects.select_related("item")
    wrong = sum(label.value != sim.truth(label.item.external_id) for label in labels)
    assert on["settled"] == settled().count() == len(labels) > 150
    assert wrong <= 0.1 * len(labels)
    assert not settled().exclude(rule="").exists()
    assert not Gold.objects.filter(item__settled=True).exists()
    assert on["hours_saved"] == pytest.approx(on["settled"] * 36 / 3600)


def test_flagged_items_come_first_then_the_doubtful_and_settled_ones_only_for_audit(project, on, person):
    sim.arrive(project, [900])
    waiting = Item.objects.filter(settled=False, labelled=0).order_by("position", "pk")
    kinds = [
        "flagged" if item.rule else "doubtful" if "handoff" in item.signals else "new" for item in waiting
    ]
    assert list(dict.fromkeys(kinds)) == ["flagged", "doubtful", "new"]
    reviewer = person("annotator").access
    sim.review(reviewer, 25)
    checked = settled().filter(labelled=1)
    assert {label.lane for item in checked for label in item.labels.all()} == {Lane.AUDIT}
    assert next_assignment(reviewer).verdicts == []


def test_new_arrivals_are_settled_once_judged(project, manager, on):
    sim.arrive(project, range(500, 540))
    assert manager.status()["settled"] == on["settled"]
    sim.judge(project, range(500, 540), JUDGES)
    assert manager.status()["settled"] > on["settled"] + 15


def test_where_rules_read_the_current_judge_nothing_is_settled_before_its_verdict(
    project, configure, manager
):
    configure(
        triage={"rules": [{"priority": 5, "when": {"field": "judge.outcome.label", "equals": "failure"}}]}
    )
    sim.judge(project, TRAFFIC, JUDGES)
    manager.audit(250)
    manager.call(
        "put", "api-handoff", {**TERMS, "judges": JUDGES[1:], "max_error": 0.2, "checkpoints": [100]}
    )
    before = manager.call("post", "api-handoff-start")["settled"]
    sim.arrive(project, range(500, 540))
    sim.judge(project, range(500, 540), JUDGES[1:])
    assert manager.status()["settled"] == before
    sim.judge(project, range(500, 540), JUDGES[:1])
    assert manager.status()["settled"] > before


def test_a_late_flag_or_new_content_returns_the_item(project, manager, on):
    flagged, resent = settled()[:2]
    set_signals(project, {flagged.pk: {"feedback": "thumbs_down"}})
    store_items(project, [NewItem(resent.external_id, {"text": "It went on."})])
    assert manager.status()["settled"] == on["settled"] - 2
    assert not MachineLabel.objects.filter(item__in=[flagged, resent]).exists()


def test_machine_labels_are_marked_in_the_browser_the_item_page_and_exports(project, manager, on):
    client, item = manager.person.client, settled().first()
    listing = client.get(project.url("items"), {"settled": "yes"}).text
    assert listing.count("Settled by the judge") > 10
    assert not Exposure.objects.filter(kind="verdict").exists()
    assert "Machine label" in client.get(project.url("item", item.pk)).text
    assert Exposure.objects.filter(item=item, kind="verdict").exists()

    def export(kind):
        return b"".join(
            manager.person.api.get(project.url("api-export"), {"format": kind}).streaming_content
        ).decode()

    rows = {row["id"]: row for row in map(json.loads, export("jsonl").splitlines())}
    row = rows[item.external_id]
    assert (row["gold"], row["labels"], row["machine_label"]["value"]) == ({}, [], item.machine_label.value)
    assert sum(row["machine_label"] is not None for row in rows.values()) == on["settled"]
    assert "machine_label.value" in export("csv").splitlines()[0]


def test_drift_stops_it_returns_the_items_in_doubt_and_tells_the_managers(
    project, configure, manager, on, person, webhook, mailoutbox
):
    url, received = webhook
    configure(handoff={**TERMS, "webhook_url": url})
    person("annotator")
    assert "secret-path" not in json.dumps([project.config, manager.status()])
    sim.days_pass(3)
    assert manager.audit(50)["state"] == "on"
    earlier = set(settled().values_list("pk", flat=True))
    sim.arrive(project, range(500, 600))
    sim.judge(project, range(500, 600), JUDGES)
    manager.status()
    assert manager.audit(60)["state"] == "on"
    sim.days_pass(1)
    sim.arrive(project, range(600, 800))
    sim.judge(project, range(600, 800), JUDGES, contrary)
    assert manager.status()["settled"] > on["settled"] + 50

    status = manager.audit(20)
    assert (status["state"], status["last_stop"]["stop_cause"]) == ("not_yet", "drift")
    assert set(settled().values_list("pk", flat=True)) == earlier
    assert not Item.objects.filter(signals__has_key="handoff").exists()
    [mail] = mailoutbox
    assert mail.to == [manager.person.user.email]
    assert "People disagreed with the judge" in mail.body
    assert [event["cause"] for event in received] == ["drift", "drift"]
    assert received[0]["returned"] == status["last_stop"]["returned"] > 80
    manager.call("post", "api-handoff-start", status=409)


def test_items_that_the_audit_reaches_before_the_judges_still_test_them(project, manager, on):
    sim.arrive(project, range(500, 600))
    manager.audit(100, pk__gt=Item.objects.get(external_id="t499").pk)
    sim.judge(project, range(500, 600), JUDGES, contrary)
    assert manager.status()["last_stop"]["stop_cause"] == "drift"


@pytest.mark.parametrize("change", ["prompt", "rules", "audit", "error"])
def test_a_change_of_its_terms_stops_it(project, configure, manager, on, mailoutbox, change):
    if change == "prompt":
        make_current(imported_version(project, "outcome", "judge-a, stricter"), None)
    else:
        configure(
            **{
                "rules": {
                    "triage": {"rules": [{"priority": 5, "when": {"field": "size", "equals": "long"}}]}
                },
                "audit": {"audit": {"share": 0}},
                "error": {"handoff": {**TERMS, "max_error": "5%"}},
            }[change]
        )
    assert not Certificate.objects.filter(active=True).exists()
    assert manager.status()["last_stop"]["returned"] == on["settled"]
    assert (settled().count(), MachineLabel.objects.count(), len(mailoutbox)) == (0, 0, 1)


def test_switching_off_and_on_again_in_several_batches(manager, on, mailoutbox, monkeypatch):
    monkeypatch.setattr(tending, "BATCH", 60)
    assert manager.call("post", "api-handoff-stop", {"keep_settled": True})["settled"] == on["settled"]
    assert manager.call("post", "api-handoff-start")["settled"] == on["settled"]
    status = manager.call("post", "api-handoff-stop")
    assert (status["state"], status["settled"], status["last_stop"], mailoutbox) == ("certified", 0, None, [])
    assert manager.call("post", "api-handoff-start")["settled"] == on["settled"]
    assert manager.call("delete", "api-handoff")["state"] == "not_set_up"
    assert not settled().exists()
    assert Activity.objects.filter(action="handoff.stopped").count() == 3


def test_further_judges_are_asked_only_where_they_can_change_the_outcome(project, configure, manager):
    def answer(call):
        return sim.verdict(call.model, re.search(r"Task (t\d+)", call.item)[1])

    with FakeModel(answer) as model:
        configure(judge_alignment={"k_samples": 3})
        for name in JUDGES:
            settings = ModelSettings(endpoint_type="openai", model=name, base_url=model.url, api_key=KEY)
            connect_model(project, settings, actor=None, by_operator=True)
            version = get_version(project, "outcome")
        make_current(version, None)
        manager.audit(200)
        assert "needs a cap" in manager.call("put", "api-handoff", TERMS)["obstacle"]
        assert not model.calls
        configure(ai_budget={"cap_calls": 100_000})
        assert manager.status()["state"] == "certified"
        manager.call("post", "api-handoff-start")
        model.calls.clear()
        sim.arrive(project, range(500, 600))
        for _ in JUDGES:
            manager.status()
    calls = Counter((re.search(r"Task (t\d+)", call.item)[1], call.model) for call in model.calls)
    new = Item.objects.filter(external_id__in=sim.names(range(500, 600)), rule="")
    assert {name for name, _ in calls} == {item.external_id for item in new}
    assert len(calls) < 0.85 * len(JUDGES) * len(new)
    assert set(calls.values()) == {2}
    assert all(item.settled != ("handoff" in item.signals) for item in new)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"max_error": 10}, "such as 10%"),
        ({"checkpoints": [5]}, "number of audit labels"),
        ({"scheme": "outcomes"}, "Did you mean"),
        ({"webhook_url": "ftp://127.0.0.1"}, "http"),
    ],
)
def test_mistaken_terms_are_refused_with_their_cause(configure, terms, cause):
    with pytest.raises(Refused, match=cause):
        configure(handoff=terms)


def test_what_is_in_the_way_is_said(project, configure, manager):
    assert "No judge to hand off to" in manager.person.client.get(project.url("handoff")).text
    assert "has no judge yet" in manager.call("put", "api-handoff", TERMS)["obstacle"]
    sim.judge(project, TRAFFIC, JUDGES[:2])
    assert "No judge is called 'judge-c'" in manager.status()["obstacle"]
    sim.judge(project, range(100), JUDGES[2:])
    assert "judge-c has no verdict on" in manager.audit(200)["obstacle"]
    assert not Certificate.objects.exists()


def test_nothing_is_certified_while_people_tie_on_the_hard_items(project, manager, person):
    sim.judge(project, TRAFFIC, JUDGES)
    manager.audit(500)
    hard = [item for item in Item.objects.filter(audit_member=True) if sim.is_hard(item.external_id)]
    other = person("annotator").member.pk
    import_labels(
        project, [NewLabel(i.pk, other, {"outcome": sim.OTHER[sim.truth(i.external_id)]}) for i in hard]
    )
    status = manager.call("put", "api-handoff", TERMS | {"checkpoints": [100]})
    assert (status["state"], Certificate.objects.count()) == ("not_yet", 0)
    assert "no usable label" in status["obstacle"]


def test_a_few_skips_cannot_hide_the_errors_of_a_judge_that_errs_too_often(project, manager):
    """It is wrong on one trace in 12, where 5% is tolerated, and people skip just those."""
    sim.judge(
        project,
        TRAFFIC,
        JUDGES,
        lambda judge, name: contrary(judge, name) if int(name[1:]) % 12 == 0 else sim.truth(name),
    )
    members = Item.objects.filter(audit_member=True)
    errors = sim.names(range(0, 500, 12))
    sim.skip_all(project, manager.person.member, members.filter(external_id__in=errors, rule="")[:18])
    sim.label(project, manager.person.member, members.filter(assignments=None))
    status = manager.call("put", "api-handoff", TERMS | {"max_error": 0.05})
    assert (status["state"], status["certificate"]["threshold"]) == ("not_yet", None)


def test_skipping_the_judges_errors_stops_it_until_they_are_labelled(
    project, manager, on, person, mailoutbox
):
    sim.arrive(project, range(500, 560))
    sim.judge(project, range(500, 560), JUDGES, contrary)
    manager.status()
    unchecked = list(settled().filter(audit_member=True, external_id__in=sim.names(range(500, 560))))
    Item.objects.filter(settled=False).update(wanted=0, has_blind_label=True)
    sim.review(person("annotator").access, len(unchecked), skips=lambda name: True)
    status = manager.status()
    assert (status["state"], status["last_stop"]["stop_cause"]) == ("certified", "unchecked")
    assert not settled().exists()
    assert "no usable label" in mailoutbox[0].body
    sim.label(project, manager.person.member, unchecked)
    assert manager.call("post", "api-handoff-start")["last_stop"]["stop_cause"] == "drift"


def test_a_stray_skip_does_not_stop_it(project, manager, on):
    sim.skip_all(project, manager.person.member, settled().filter(audit_member=True, labelled=0)[:1])
    status = manager.audit(20, assignments=None)
    assert (status["state"], status["certificate"]["drift_evidence"] < 2) == ("on", True)


def test_the_api_takes_percentages(manager):
    terms = manager.call("put", "api-handoff", {"max_error": "15%", "confidence": "95%"})["settings"]
    assert (terms["max_error"], terms["confidence"]) == (0.15, 0.95)
