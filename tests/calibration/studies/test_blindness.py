import json
import re
from datetime import timedelta
from html import unescape

import pytest
from django.urls import get_resolver
from django.utils import timezone

from annotation.blindness import expose
from annotation.models import Assignment, Exposure, Gold, Item, Label
from calibration.studies.models import SampledItem, StudyAnswer
from jobs.models import Job
from judging.imports import import_verdicts
from judging.models import Prediction, PromptVersion, Verdict
from tests.fakes.llm import Fault, Text

MARKER = "zebra-9f3c"
RULES = {
    "enabled": True,
    "rules": [
        {
            "name": "errors",
            "when": {"field": "status", "equals": "error"},
            "priority": 100,
            "badge": "Errored",
        }
    ],
}


def sample_of(study):
    return list(
        SampledItem.objects.filter(study=study)
        .order_by("position")
        .values_list("item__external_id", flat=True)
    )


def ids(served):
    return [each["item"]["id"] for each in served]


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + str(pattern.pattern)
        yield from routes(pattern.url_patterns, path) if hasattr(pattern, "url_patterns") else [path]


def addresses(project, study):
    """Every route of the product that is not a regular expression, with this project's own ids filled in."""
    item = Item.objects.get(external_id=sample_of(study)[0])
    version = PromptVersion.objects.get()
    known = {"org": [project.organisation.slug], "project": [project.slug], "study": [study]}
    numbers = sorted({item.pk, version.pk, Job.objects.last().pk, Verdict.objects.first().pk})
    words = [item.external_id, version.public_id, "outcome", "llm_labels.jsonl", "report.json", "report.html"]
    for route in routes():
        paths = [] if re.search(r"[\^$]|logout|stream|healthz|api/schema", route) else [f"/{route}"]
        for whole, kind, name in re.findall(r"(<(?:(\w+):)?(\w+)>)", route):
            values = known.get(name) or (numbers if kind == "int" else words)
            paths = [path.replace(whole, str(value)) for path in paths for value in values]
        yield from paths
    for layout in ("jsonl", "csv"):
        yield f"{project.url('api-export')}?format={layout}"
    for route in ("alignment", "api-export", "items"):
        yield f"{project.url(route)}?prompt_version={version.public_id}&version={version.public_id}"


def test_a_marker_in_every_answer_reaches_no_rater(lab, configure, person):
    """The marker is in each answer's reasoning, or is all of an unreadable one."""
    configure(judge_alignment={"inline": {"enabled": True}})
    lab.items(6)
    lab.model(
        lambda call: Text(MARKER) if call.number % 3 == 0 else {"label": "failure", "reasoning": MARKER}
    )
    study = lab.run(k_samples=3, sampling={"strategy": "all"}, human={"num_raters": 2})
    assert all(MARKER in verdict.reasoning + verdict.raw for verdict in Verdict.objects.all())

    def leaks(rater, paths):
        found, answered = [], 0
        for path in paths:
            for client in (rater.client, rater.api):
                reply = client.get(path)
                body = unescape(reply.getvalue().decode(errors="replace"))
                answered += reply.status_code == 200
                found += [path] * (MARKER in body or '"modal_label"' in body)
        assert answered > 3
        return found

    paths = list(addresses(lab.project, study))
    for rater in (person("annotator"), lab.manager):
        served = lab.next(rater)
        assert MARKER not in json.dumps(served)
        if rater is not lab.manager:
            assert MARKER not in lab.submit(rater, served).text
        assert leaks(rater, paths) == []
    assert lab.phase(study) == "human-calibration"

    # The same search does find it once the blind phase is over.
    lab.manager.api.post(lab.project.url("api-study-report", study))
    item = Item.objects.get(external_id=sample_of(study)[0])
    wanted = {lab.project.url("item", item.pk), "/judge_calibration/results"}
    assert set(leaks(lab.manager, [path for path in paths if path in wanted])) == wanted


def test_samples_become_no_label_prediction_or_signal(lab):
    lab.items(5)
    lab.model()
    lab.run(k_samples=2)
    assert StudyAnswer.objects.count() == 5
    assert not (Label.objects.exists() or Gold.objects.exists() or Prediction.objects.exists())
    assert all(item.signals == {} for item in Item.objects.all())


def test_the_sample_is_served_first_shuffled_and_to_each_rater(lab, configure, person):
    configure(triage=RULES, judge_alignment={"inline": {"enabled": True}})
    lab.items(30, status=lambda n: "error")
    import_verdicts(
        lab.project,
        [{"item": f"t{n}", "judge": "j", "scheme": "outcome", "samples": ["failure"]} for n in range(30)],
    )
    lab.model()
    study = lab.run(sampling={"sample_size": 8}, human={"num_raters": 2})
    sample = sample_of(study)
    assert len(sample) == 8 and sample != sorted(sample, key=lambda id_: int(id_[1:]))

    first = lab.work(person("annotator"), 9)
    assert ids(first[:8]) == sample
    assert not any(each["badge"] or each["verdicts"] for each in first[:8])
    assert first[8]["badge"] == "Errored" and first[8]["verdicts"]
    assert lab.phase(study) == "human-calibration"

    assert ids(lab.work(person("annotator"), 8)) == sample
    assert lab.next(person("annotator"))["item"]["id"] not in sample
    lab.drain()
    assert lab.report(study)["human"] == {
        "num_raters": 2, "gold": "single", "n_people": 2, "n_items": 8, "n_labels": 16, "n_assisted": 0,
    }  # fmt: skip
    assert Label.objects.filter(lane="study", blind=True, saw_badge=False).count() == 16


def test_an_item_goes_to_no_more_raters_than_asked(lab, person):
    lab.items(10)
    lab.model()
    study = lab.run(sampling={"sample_size": 3}, human={"num_raters": 2})
    first, second, _ = sample_of(study)
    assert ids([lab.next(person("annotator")) for _ in range(3)]) == [first, first, second]


def test_earlier_blind_labels_count_and_assisted_ones_do_not(lab, person):
    lab.items(4)
    lab.label("blind", {"t0": "success", "t1": "success"})
    lab.label("assisted", {"t1": "failure", "t2": "failure"}, saw_verdict=True)
    lab.model()
    study = lab.run(sampling={"strategy": "all"})
    assert sorted(ids(lab.work(person("annotator"), 5))) == ["t2", "t3"]
    lab.drain()
    report = lab.report(study)
    assert report["schemas"]["outcome"]["per_model"]["judge-a"]["accuracy"] == 1
    assert (report["human"]["n_labels"], report["human"]["n_assisted"]) == (4, 2)


def test_someone_who_has_seen_a_verdict_is_not_that_items_rater(lab, person):
    lab.items(10)
    lab.model()
    study = lab.run(sampling={"sample_size": 2})
    seen, unseen = sample_of(study)
    expose(lab.manager.access, Item.objects.filter(external_id=seen), Exposure.Kind.VERDICT)
    assert lab.next(lab.manager)["item"]["id"] == unseen
    assert lab.next(person("annotator"))["item"]["id"] == seen


def test_a_manager_sees_answers_only_on_items_that_do_not_need_their_label(lab):
    lab.items(7)
    lab.model()
    study = lab.run(sampling={"sample_size": 4}, human={"num_raters": 2})
    labelled, held, short, done = sample_of(study)
    assert ids(lab.work(lab.manager, 1)) == [labelled]
    lab.label("a", {short: "success", done: "success"})
    lab.label("b", {done: "success"})
    results = lab.manager.api.get("/judge_calibration/results").getvalue()
    shown = {row["instance_id"] for row in json.loads(results)["results"]}
    assert shown == {f"t{n}" for n in range(7)} - {held, short}
    assert lab.get("api-study-results", study)["withheld"] == 2
    assert (
        lab.manager.api.get(lab.project.url("api-study-file", study, "llm_labels.jsonl")).status_code == 409
    )

    # Having seen the answer, they cannot change the label that the study uses.
    revised = lab.manager.api.post(
        lab.project.url("api-submit", Assignment.objects.get(item__external_id=labelled).pk),
        {"answers": {"outcome": "failure"}},
    )
    assert revised.status_code == 200 and Gold.objects.get(item__external_id=labelled).value == "failure"
    report = lab.manager.api.post(lab.project.url("api-study-report", study)).json()["report"]
    assert report["schemas"]["outcome"]["per_model"]["judge-a"]["accuracy"] == 1


def test_stepping_aside_shows_the_answers_and_ends_rating(lab, person):
    lab.items(10)
    lab.model()
    study = lab.run(sampling={"sample_size": 3})
    lab.manager.api.post(lab.project.url("api-study-step-aside", study))
    assert len(lab.get("api-study-results", study)["results"]) == 10
    lab.work(lab.manager, 10)
    assert not Label.objects.filter(blind=True).exists()
    assert lab.get("api-study", study)["labelling"] == {"sampled": 3, "done": 0, "labels": 0}
    assert ids(lab.work(person("annotator"), 10)) == sample_of(study)


def test_a_finished_study_does_not_give_away_a_blind_ones_sample(lab):
    lab.items(6)
    lab.model()
    finished = lab.run()
    lab.manager.api.post(lab.project.url("api-study-report", finished))
    blind = lab.run(sampling={"sample_size": 2})
    shown = {row["instance_id"] for row in lab.get("api-study-results", finished)["results"]}
    assert len(shown) == 4 and not shown & set(sample_of(blind))


def test_items_are_blind_while_the_models_answer(lab, configure, person):
    configure(triage=RULES)
    lab.items(4, status=lambda n: "error")
    lab.model(lambda call: "success" if call.number < 2 else Fault.NO_QUOTA)
    study = lab.run(models=[lab.judge(concurrency=1)])
    assert lab.phase(study) == "generating"
    results = lab.get("api-study-results", study)
    assert (results["results"], results["withheld"]) == ([], 2)
    rater = person("annotator")
    assert not lab.next(rater)["badge"]
    lab.manager.api.delete(lab.project.url("api-study", study))
    assert lab.next(rater)["badge"] == "Errored"


@pytest.mark.parametrize(("field", "counts"), [("status", True), ("text", False)])
def test_a_label_counts_only_if_the_item_reads_as_it_did_for_the_models(lab, configure, field, counts):
    configure(instance_display={"fields": [{"key": "text", "type": "text"}]})
    lab.items(2)
    lab.model()
    study = lab.run()
    lab.store([{"id": "t0", field: "resent"}])
    lab.label("a", {"t0": "success", "t1": "success"})
    lab.drain()
    assert lab.report(study)["schemas"]["outcome"]["n_gold"] == 1 + counts


def test_a_late_label_is_taken_while_the_study_still_needs_it(lab, person):
    lab.items(1)
    lab.label("earlier", {"t0": "success"})
    lab.model()
    study = lab.run(human={"num_raters": 2})
    slow = person("annotator")
    served = lab.next(slow)
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    other = person("annotator")
    lab.manager.api.post(lab.project.url("api-study-step-aside", study))
    assert lab.next(lab.manager) is None
    assert lab.submit(slow, served).status_code == 200
    assert lab.next(other) is None
