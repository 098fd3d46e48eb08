from playwright.sync_api import expect

from judging.models import Prediction
from judging.settings import JudgeSettings
from tests.fakes.llm import KEY, Fault
from tests.judging.runs import add_items


def test_from_no_model_to_a_finished_run(tab, log_in, project, person, fake_model, drain_jobs):
    model = fake_model(lambda call: "yes" if "2 + 2" in call.item else "success")
    add_items(project, 12)
    operator = person()
    operator.user.is_superuser = True
    operator.user.save()
    log_in(tab, operator)

    tab.goto(project.url("judge-runs"))
    tab.get_by_role("link", name="Connect a model").click()
    tab.get_by_label("Model", exact=True).fill("gpt-4o-mini")
    tab.get_by_label("Base URL").fill(model.url)
    tab.get_by_role("button", name="Test").click()
    expect(tab.locator("#test-result")).to_contain_text("key is missing or was refused", timeout=30_000)
    tab.get_by_label("API key").fill(KEY)
    tab.get_by_role("button", name="Test").click()
    expect(tab.locator("#test-result")).to_contain_text("gpt-4o-mini answered in", timeout=30_000)
    tab.get_by_role("button", name="Connect").click()

    expect(tab.locator("#estimate")).to_contain_text("Cost, about", timeout=30_000)
    tab.get_by_role("button", name="Start run").click()
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible(timeout=30_000)
    model.answer = lambda call: Fault.NO_QUOTA
    drain_jobs()
    expect(tab.get_by_text("quota or credit is spent")).to_be_visible(timeout=30_000)
    model.answer = lambda call: "success"
    with tab.expect_navigation():
        tab.get_by_role("button", name="Resume").click()
    drain_jobs()
    expect(tab.get_by_role("row", name="Judging the labelled items")).to_contain_text("Done", timeout=30_000)
    assert Prediction.objects.count() == 12
    assert KEY not in operator.client.get(project.url("judge-connection")).text


def test_the_budget_and_arrivals_forms(project, connect, person):
    connect()
    client, url = person().client, project.url("judge-runs")
    arrivals = {"arrivals": "1", "enabled": "on", "share": "10"}
    assert "needs a cap" in client.post(url, arrivals).text
    assert "both prices" in client.post(url, {"budget": "1", "input_price": "1"}).text
    client.post(url, {"budget": "1", "cap_usd": "5", "input_price": "1", "output_price": "2"})
    client.post(url, arrivals)
    project.refresh_from_db()
    settings = JudgeSettings.of(project)
    assert (settings.ai_budget.cap_usd, settings.ai_budget.prices) == (5, {"fake-judge": (1, 2)})
    assert settings.judge_alignment.arrivals.share == 0.1
    assert "Start run" not in person("viewer").client.get(url).text


def test_a_manager_cannot_reach_a_private_address_from_the_form(project, person, fake_model):
    model = fake_model()
    form = {"test": "1", "endpoint_type": "openai", "model": "m", "base_url": model.url}
    assert "private address" in person().client.post(project.url("judge-connection"), form).text
    assert not model.requests
