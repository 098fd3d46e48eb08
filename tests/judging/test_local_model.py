from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from jobs.progress import await_job
from judging.models import Prediction
from judging.runs.start import unfinished_runs
from judging.versions import current_version
from tests.local_model import local_ai_support, needs_local_model

REVIEWS = {
    "I love this phone, it is wonderful.": "positive",
    "Terrible. It broke at once and I hate it.": "negative",
    "Excellent service, I am very happy.": "positive",
    "Awful food and rude staff.": "negative",
}
SENTIMENT = {
    "annotation_type": "radio",
    "name": "sentiment",
    "description": "What is the sentiment of this review?",
    "labels": ["positive", "negative"],
}


@needs_local_model
def test_a_real_model_is_run_and_its_rubric_edited(worker, project, configure, person, tab, log_in):
    configure(annotation_schemes=[SENTIMENT], ai_support=local_ai_support(temperature=0, max_tokens=200))
    manager = person()
    ids = store_items(project, [NewItem(text, {"text": text}) for text in REVIEWS]).ids
    import_labels(
        project, [NewLabel(ids[text], manager.member.pk, {"sentiment": REVIEWS[text]}) for text in ids]
    )

    def answers_of_the_run():
        for job in unfinished_runs(project):
            assert await_job(job, 300) and job.status == "done", job.message
        said = Prediction.objects.filter(version=current_version(project, "sentiment"))
        assert said.count() == len(REVIEWS)
        return said.exclude(value__isnull=True).count()

    assert manager.api.post("/admin/api/judge-alignment/run").status_code in (200, 202)
    first = answers_of_the_run()
    assert manager.api.get("/admin/judge-alignment").json()["per_schema"]["sentiment"]["n"] == first > 0

    log_in(tab, manager)
    tab.goto(project.url("workbench"))
    tab.fill("#rubric", "Praise is positive. A complaint is negative.")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Run and make current").click()
    assert answers_of_the_run() > 0
    assert current_version(project, "sentiment").rubric == "Praise is positive. A complaint is negative."
