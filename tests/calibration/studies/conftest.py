from contextlib import ExitStack

import pytest

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.models import Item
from tenancy.members import members_named
from tenancy.outbound import allow_address
from tests.fakes.llm import KEY, FakeModel


class Lab:
    """A project, a manager's key, and short ways to do what a study needs."""

    def __init__(self, project, manager, drain, stack):
        self.project, self.manager, self.drain, self.stack = project, manager, drain, stack

    def model(self, answer=lambda call: "success", **options):
        self.fake = self.stack.enter_context(FakeModel(answer, **options))
        allow_address(self.project.organisation, self.fake.url)
        return self.fake

    def judge(self, name="judge-a", **options):
        return {"model": name, "base_url": self.fake.url, "api_key": KEY, "temperature": 0.7, **options}

    def items(self, count, **fields):
        """Each of `fields` is a function of the item's number."""
        rows = [
            {"id": f"t{n}", "text": f"Item {n}"} | {k: f(n) for k, f in fields.items()} for n in range(count)
        ]
        self.store(rows)

    def store(self, rows):
        self.project.refresh_from_db()
        store_items(self.project, [NewItem(row["id"], row) for row in rows])

    def label(self, name, answers, scheme="outcome", **options):
        """Imports {item id: value} as one person's labels."""
        self.project.refresh_from_db()
        member = members_named(self.project.organisation, [name])[name]
        pks = dict(Item.objects.values_list("external_id", "pk"))
        import_labels(
            self.project,
            [NewLabel(pks[id_], member.pk, {scheme: value}, **options) for id_, value in answers.items()],
        )

    def post(self, **settings):
        if "models" not in settings:
            settings["models"] = [self.judge()]
        return self.manager.api.post(self.project.url("api-studies"), {"k_samples": 1, **settings})

    def run(self, **settings):
        """Starts a study, lets its jobs run, and returns its id."""
        reply = self.post(start=True, **settings)
        assert reply.status_code == 201, reply.content
        self.drain()
        return reply.json()["id"]

    def get(self, route, *args, **query):
        reply = self.manager.api.get(self.project.url(route, *args), query)
        assert reply.status_code == 200, reply.content
        return reply.json()

    def phase(self, study):
        return self.get("api-study", study)["phase"]

    def report(self, study):
        return self.get("api-study-report", study)["report"]

    def next(self, rater):
        reply = rater.api.post(self.project.url("api-queue-next"))
        return reply.json() if reply.status_code == 200 else None

    def submit(self, rater, served, value="success"):
        url = self.project.url("api-submit", served["assignment"])
        return rater.api.post(url, {"answers": {"outcome": value}})

    def work(self, rater, count, answer=lambda id_: "success"):
        """Labels up to `count` items from the queue and returns what was served. The next is left held."""
        served = []
        while len(served) < count and (one := self.next(rater)):
            assert self.submit(rater, one, answer(one["item"]["id"])).status_code == 200
            served.append(one)
        return served


@pytest.fixture
def lab(project, configure, person, drain_jobs, monkeypatch):
    configure(audit={"share": 0})
    # A route that waits for a worker gets one.
    monkeypatch.setattr(
        "calibration.studies.api.await_job", lambda job: (drain_jobs(), job.refresh_from_db())
    )
    with ExitStack() as stack:
        yield Lab(project, person("manager"), drain_jobs, stack)
