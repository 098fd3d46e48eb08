import re

from playwright.sync_api import expect

from annotation.models import Item, Label, Lane
from tests.calibration import simulation as sim
from triage.revisits.lists import wake_listed_jobs

JUDGES = ("judge-a", "judge-b")


def test_the_whole_loop(transactional_db, project, configure, person, tab, log_in, drain_jobs, mailoutbox):
    configure(triage={}, audit={"share": 0.5})
    manager, reviewer = person("manager"), person("annotator")

    def ingest(numbers, say):
        traces = [{"id": name, **sim.trace(name)} for name in sim.names(numbers)]
        assert manager.api.post(project.url("api-items"), traces).json()["created"] == len(traces)
        assert (
            manager.api.post(project.url("api-verdicts"), sim.verdict_rows(numbers, JUDGES, say)).status_code
            == 200
        )

    def review(count):
        log_in(tab, reviewer)
        tab.goto(project.url("annotate"))
        for _ in range(count):
            name = re.search(r"Task (t\d+)", tab.locator("main").inner_text())[1]
            tab.keyboard.press("1" if sim.truth(name) == "success" else "2")
            expect(tab.locator("main")).not_to_contain_text(re.compile(rf"Task {name}\b"))

    def open_page(route):
        tab.goto("about:blank")
        wake_listed_jobs()
        drain_jobs()
        log_in(tab, manager)
        tab.goto(project.url(route))
        return tab.locator(".as-lead").first

    ingest(range(400), sim.verdict)
    review(5)
    assert list(Label.objects.order_by("pk").values_list("lane", flat=True)) == [
        *[Lane.PRIORITY] * 4,
        Lane.AUDIT,
    ]

    sim.audit(project, reviewer.member, 60)
    expect(open_page("alignment")).to_contain_text("production traffic")
    expect(open_page("estimates")).to_contain_text("of production traffic is success")
    tab.get_by_label("Break down by").select_option("size")
    expect(tab.get_by_role("heading", name="By size")).to_be_visible()

    open_page("handoff")
    tab.get_by_label("judge-b").check()
    tab.get_by_label("Checkpoints").fill("120")
    tab.get_by_role("button", name="Test the judge").click()
    expect(tab.locator(".as-lead")).to_contain_text("Not yet")
    expect(open_page("handoff")).to_contain_text(re.compile(r"Not yet; about \d\d more audit labels"))
    project.refresh_from_db()
    sim.audit(project, reviewer.member, 200)
    expect(open_page("handoff")).to_contain_text("The judge can settle")
    expect(tab.get_by_role("figure", name="Share handed off against the error allowed")).to_be_visible()

    tab.get_by_role("button", name="Switch on").click()
    expect(tab.locator(".as-lead")).to_contain_text("The judge settles")
    open_page("handoff")
    tab.get_by_role("link", name="Settled by the judge").click()
    expect(tab.locator("tbody tr").first).to_contain_text("Settled by the judge")

    ingest(range(400, 520), lambda judge, name: sim.OTHER[sim.truth(name)])
    open_page("handoff")
    drifted = Item.objects.filter(external_id__in=sim.names(range(400, 520)), settled=True)
    assert drifted.count() > 40
    sim.label(project, reviewer.member, Item.objects.filter(settled=False, labelled=0, held=0))
    review(10)

    open_page("handoff")
    expect(tab.get_by_role("alert")).to_contain_text("People disagreed with the judge")
    expect(tab.get_by_role("button", name="Switch on")).to_have_count(0)
    assert not drifted.exists()
    assert [mail.to for mail in mailoutbox] == [[manager.user.email]]
