from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from judging.versions import current_version
from judging.workbench.models import Proposal
from tests.judging.scenes import report_of
from tests.local_model import local_ai_support, needs_local_model

REVIEWS = [
    ("I love this kettle. It is wonderful.", "positive"),
    ("Terrible. It broke on the first day.", "negative"),
    ("Excellent service, I am very happy.", "positive"),
    ("Awful food and rude staff. I hated it.", "negative"),
    # A label that the judge should dispute, so that there is a disagreement to learn from.
    ("A great book, I enjoyed every page.", "negative"),
]


@needs_local_model
def test_a_real_model_is_tried_run_and_asked_for_a_rubric(
    project, configure, manager, tab, log_in, drain_jobs
):
    scheme = {"annotation_type": "radio", "name": "sentiment", "labels": ["positive", "negative"]}
    configure(
        annotation_schemes=[scheme | {"description": "Is the review positive or negative?"}],
        ai_support=local_ai_support(temperature=0, max_tokens=200, timeout=600),
        audit={"share": 0},
    )
    ids = store_items(project, [NewItem(text, {"text": text}) for text, _ in REVIEWS]).ids
    import_labels(
        project, [NewLabel(ids[text], manager.member.pk, {"sentiment": gold}) for text, gold in REVIEWS]
    )

    def press(button):
        with tab.expect_navigation():
            tab.get_by_role("button", name=button).click()
        drain_jobs()
        tab.reload()

    log_in(tab, manager)
    tab.goto(project.url("workbench"))
    tab.get_by_label("Rubric").fill(
        "Positive when the writer is pleased. Negative when the writer complains."
    )
    press("Try on 10 items")
    assert tab.locator("#trial .wb-pair").count() == len(REVIEWS)
    press("Run and make current")
    sentiment = report_of(manager)["per_schema"]["sentiment"]
    assert sentiment["n"] == len(REVIEWS)
    assert sentiment["disagreements"][0]["reasoning"]
    print("agreement", sentiment["agreement_rate"], sentiment["disagreements"])

    press("Suggest a rubric")
    suggested = Proposal.objects.get()
    print("suggested", suggested.job.message, suggested.version and suggested.version.rubric)
    offer = tab.locator("[data-proposal=suggestion]")
    assert suggested.is_scored and "of the same 4 items" in offer.inner_text()
    with tab.expect_navigation():
        offer.get_by_role("button", name="Make current").click()
    assert current_version(project, "sentiment") == suggested.version
