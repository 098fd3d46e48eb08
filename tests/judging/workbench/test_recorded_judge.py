"""GPT-4's recorded verdicts on LLMBar, replayed over HTTP under each of its authors' rubrics."""

import re

import pytest

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from annotation.settings import TaskSettings
from judging.versions import current_version
from judging.workbench.rubrics import run_rubric
from tests.fakes.replay import replay
from tests.judging.scenes import report_of
from tests.public_data import expected, needs_public_data, rows

pytestmark = needs_public_data


def rubric(name):
    return f"Judge as the prompt <{name}> says."


def first_order(row, call):
    return row["judges_by_rubric"][re.search(r"as the prompt <(\w+)> says", call.prompt)[1]]["gpt-4"][:1]


@pytest.fixture
def gpt4(project, configure, connect, person):
    configure(
        annotation_schemes=[{"annotation_type": "radio", "name": "better", "labels": ["A", "B"]}],
        instance_display={
            "fields": [{"key": key, "type": "text"} for key in ("text", "response_a", "response_b")]
        },
    )
    data = rows("pairwise_rubrics")
    ids = store_items(project, [NewItem(row["id"], row) for row in data]).ids
    curator = person("annotator").member.pk
    import_labels(
        project, [NewLabel(ids[row["id"]], curator, {"better": row["human"]["gold"]}) for row in data]
    )
    return connect(
        replay(data, first_order, TaskSettings.of(project)), config={"model": "gpt-4", "concurrency": 64}
    )


def test_comparisons_match_the_reference_figures(project, gpt4, manager, drain_jobs):
    reference, versions = expected()["pairwise_rubrics"], {}
    for name in ("vanilla_norules", "vanilla", "cot", "metrics", "metrics_reference"):
        run_rubric(manager.access, "better", rubric(name))
        drain_jobs()
        versions[name] = current_version(project, "better")
        outcome = report_of(manager)["per_schema"]["better"]
        assert (outcome["n"], outcome["kappa"]) == (
            419,
            round(reference["first_order"][name]["gpt-4"]["kappa"], 3),
        )
    words = []
    for names, figures in reference["mcnemar_gpt4_first_order"].items():
        before, after = (versions[name] for name in names.split(" -> "))
        found = manager.api.get(project.url("api-comparison"), {"before": before, "after": after}).json()
        assert (found["fixed"], found["broke"]) == (figures["fixed"], figures["broke"])
        assert found["p_value"] == pytest.approx(figures["p_exact"], abs=1e-6)
        words.append(found["conclusion"])
    assert words == ["better", "better", "no evidence yet", "no evidence yet"]


def test_a_manager_improves_the_rubric_from_the_page(project, gpt4, manager, tab, log_in, drain_jobs):
    def press(button):
        with tab.expect_navigation():
            tab.get_by_role("button", name=button).click()
        # The page reloads itself once the work is done.
        with tab.expect_navigation():
            drain_jobs()

    def run(name):
        tab.get_by_label("Rubric").fill(rubric(name))
        press("Run and make current")
        return tab.locator("#kappa").inner_text()

    log_in(tab, manager)
    tab.goto(project.url("workbench"))
    tab.get_by_text("A run makes 419 calls").wait_for()
    assert run("vanilla_norules") == "0.523"

    tab.get_by_label("Rubric").fill(rubric("metrics_reference"))
    tab.get_by_label("What changed").fill("Metrics and a reference answer")
    tab.reload()
    press("Try on 10 items")
    assert (tab.locator("#trial .wb-pair").count(), tab.locator("#kappa").inner_text()) == (10, "0.523")
    assert tab.get_by_label("Rubric").input_value() == rubric("metrics_reference")
    press("Run and make current")
    assert tab.locator("#kappa").inner_text() == "0.723"
    assert "v2 is better than v1" in tab.locator("#outcome").inner_text()
    assert current_version(project, "better").note == "Metrics and a reference answer"
    assert len(gpt4.calls) == 2 * 419

    assert (run("vanilla"), run("cot")) == ("0.657", "0.623")
    tab.get_by_role("link", name="Compare", exact=True).click()
    assert tab.locator("#outcome").inner_text() == (
        "No evidence yet that v4 is better or worse than v3: "
        "it fixed 13 and broke 20 of the same 419 items (p = 0.296)."
    )
    assert (tab.locator("del").inner_text().strip(), tab.locator("ins").inner_text().strip()) == (
        "<vanilla>",
        "<cot>",
    )

    tab.goto(project.url("alignment"))
    tab.get_by_role("row", name="Metrics and a reference answer").get_by_role(
        "button", name="Make current"
    ).click()
    tab.get_by_text("That version is now current.").wait_for()
    assert tab.locator("#kappa").inner_text() == "0.723"
    tab.get_by_role("link", name="37 where People: B, Judge: A").click()
    pair = tab.locator(".wb-pair").first
    pair.get_by_text("Trace", exact=True).click()
    pair.get_by_text("Response A").wait_for()
    pair.get_by_text("Correct the gold label").click()
    pair.get_by_role("button", name="Set gold").click()
    tab.get_by_text("Corrected", exact=True).wait_for()
    assert report_of(manager)["per_schema"]["better"]["confusion"]["B"]["A"] == 36
