import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from calibration.studies.models import Study
from tests.fakes.llm import KEY


@pytest.mark.django_db(transaction=True)
def test_a_study_from_the_wizard_to_the_judge(lab, tab, log_in):
    lab.items(2)
    model = lab.model()
    log_in(tab, lab.manager)
    tab.goto("/judge_calibration/admin")
    tab.fill("[name=models-0-model]", "judge-a")
    tab.fill("[name=models-0-base_url]", model.url)
    tab.fill("[name=models-0-api_key]", KEY)
    for row in (1, 2):
        tab.click("text=Add a model")
        tab.fill(f"[name=models-{row}-model]", "judge-a")
    tab.locator("[data-remove-model]").nth(1).click()

    # A mistake loses nothing that was typed.
    tab.click("text=See the cost")
    expect(tab.get_by_role("alert")).to_contain_text("lists judge-a twice")
    tab.fill("[name=models-2-temperature]", "0")
    expect(tab.locator("[data-cold]:visible")).to_have_count(1)
    tab.click("text=See the cost")
    expect(tab.locator(".as-lead")).to_contain_text("makes 20 calls")
    expect(tab.locator(".as-notice")).to_contain_text("at temperature 0")

    tab.click("text=Change the settings")
    tab.fill("[name=k_samples]", "2")
    tab.click("text=See the cost")
    expect(tab.locator(".as-lead")).to_contain_text("makes 8 calls")
    assert (Study.objects.count(), model.requests) == (1, 0)

    tab.click("text=Start the study")
    expect(tab.locator(".as-lead")).to_contain_text("The models are answering")
    lab.drain()
    tab.click("text=Label the sample")
    expect(tab.locator("body")).to_contain_text("Item ")
    lab.work(lab.manager, 2)
    lab.drain()

    tab.goto("/judge_calibration/report")
    expect(tab.locator(".as-lead")).to_contain_text("not enough evidence")
    with tab.expect_download() as download:
        tab.click("summary:has-text('Download')")
        tab.click("text=llm_labels.jsonl")
    assert len(download.value.path().read_text().splitlines()) == 4
    tab.get_by_role("button", name="Make it the judge").first.click()
    expect(tab.locator(".as-badge", has_text="The project's judge")).to_have_count(1)


def test_a_study_of_every_type_of_scheme_has_a_report_and_can_be_adopted(lab, configure):
    kinds = {"select": "a", "likert": 2, "multiselect": ["a"], "span": []}
    schemes = [
        {"annotation_type": kind, "name": kind, "description": f"Q-{kind}", "labels": ["a", "b"]}
        for kind in kinds
    ]
    configure(annotation_schemes=[*schemes, {"annotation_type": "text", "name": "remark"}])
    lab.items(3)
    for kind, value in kinds.items():
        lab.label("a", {f"t{n}": value for n in range(3)}, kind)
    lab.model(lambda call: next(value for kind, value in kinds.items() if f"Q-{kind}" in call.prompt))
    study = lab.run(k_samples=2)
    assert {name: each["n_gold"] for name, each in lab.report(study)["schemas"].items()} == dict.fromkeys(
        kinds, 3
    )
    assert (
        lab.manager.api.post(lab.project.url("api-study-judge", study), {"model": "judge-a"}).status_code
        == 200
    )
    assert "The project's judge" in lab.manager.client.get(lab.project.url("study", study)).text
    for page in ("studies", "study-new", "overview", "alignment", "workbench", "judge-runs"):
        assert lab.manager.client.get(lab.project.url(page)).status_code == 200


def test_pages_make_the_same_queries_however_large_or_many_the_studies(lab):
    lab.items(40)
    lab.label("a", {f"t{n}": "success" for n in range(40)})
    lab.model()

    def queries(study):
        urls = [lab.project.url("study", study), lab.project.url("studies"), lab.project.url("api-studies")]
        for _ in range(2):
            with CaptureQueriesContext(connection) as made:
                assert all(lab.manager.client.get(url).status_code == 200 for url in urls)
        return len(made)

    small = queries(lab.run(max_items=2))
    assert queries(lab.run(models=[lab.judge(), lab.judge("judge-b")])) == small
