import re

from playwright.sync_api import expect

from ingestion.langfuse.models import LangfuseSource
from tenancy.outbound import allow_address
from tests.fakes.langfuse import PUBLIC_KEY, SECRET_KEY, FakeLangfuse


def test_connect_gives_a_key_and_a_snippet_that_works_and_shows_the_trace_arriving(
    tab, log_in, person, project
):
    log_in(tab, person())
    tab.goto(project.url("connect"))
    expect(tab.get_by_text("Waiting for a new trace")).to_be_visible()
    tab.get_by_role("button", name="Create a key").click()
    expect(tab.get_by_text("it is shown only once")).to_be_visible()
    tab.get_by_role("tab", name="Python").click()
    snippet = tab.get_by_role("tabpanel").locator("pre").inner_text()
    assert re.search(r"http://(localhost|127\.0\.0\.1):\d+/api/traces/webhook", snippet)
    exec(snippet, {})
    expect(tab.get_by_role("link", name="Where is my order?")).to_be_visible(timeout=30_000)
    expect(tab.get_by_text("Negative feedback")).to_be_visible()


def test_a_manager_connects_langfuse_maps_its_scores_and_turns_on_the_write_back(
    tab, log_in, person, project, drain_jobs, priorities, ago
):
    with FakeLangfuse() as server:
        allow_address(project.organisation, server.url)
        server.add_trace("t", ago(hours=2))
        server.add_score("t", "stars", 1.5, at=ago(hours=1))
        server.add_score("t", "correct", False, at=ago(hours=1), source="EVAL")
        log_in(tab, person())
        tab.goto(project.url("langfuse"))
        tab.get_by_role("link", name="Add a source").click()
        tab.get_by_label("Address").fill(server.url)
        tab.get_by_label("Public key").fill(PUBLIC_KEY)
        for secret, outcome in (
            ("wrong", "refused the keys"),
            (SECRET_KEY, "Connected to the project support-agent"),
        ):
            tab.get_by_label("Secret key").fill(secret)
            tab.get_by_role("button", name="Test").click()
            expect(tab.locator("#test-result")).to_contain_text(outcome, timeout=30_000)
        tab.get_by_role("button", name="Add and start polling").click()
        tab.get_by_text("First poll").wait_for()
        drain_jobs()
        tab.reload()
        expect(tab.get_by_text("Live", exact=True)).to_be_visible()
        assert priorities() == {"t": 60}

        tab.get_by_role("link", name="Map scores").click()
        tab.get_by_label("use stars").select_option("feedback")
        tab.get_by_label("worst stars").fill("1")
        tab.get_by_label("best stars").fill("5")
        tab.get_by_label("use correct").select_option("verdict:outcome")
        tab.get_by_label("labels correct").fill("good = success, bad = faliure")
        tab.get_by_role("button", name="Save and rank again").click()
        expect(tab.get_by_role("alert")).to_contain_text("Did you mean 'failure'?")
        tab.get_by_label("labels correct").fill("good = success, bad = failure")
        tab.get_by_role("button", name="Save and rank again").click()
        tab.get_by_label("Write gold labels").check()
        tab.get_by_role("button", name="Save", exact=True).click()
        tab.get_by_text("The write-back is on.").wait_for()
        drain_jobs()
    assert priorities() == {"t": 80}
    assert [mapping.use for mapping in LangfuseSource.objects.get().settings.scores] == [
        "verdict",
        "feedback",
    ]
