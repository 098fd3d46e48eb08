import re

import pytest
from django.test import Client

from annotation.models import Assignment, Flag, Label
from annotation.queue import next_assignment, submit
from annotation.review import progress
from tests.conftest import OUTCOME

SUCCESS = {"outcome": "success"}


def inputs(response):
    return dict(re.findall(r'name="(item|assignment|asked)" value="(\w+)"', response.text))


def test_a_repeated_save_stores_one_label(project, annotator, add, stored):
    add("a", "b")
    posted = inputs(annotator.client.get("/annotate")) | {"answer.outcome": "success", "seconds": "4.5"}
    replies = [annotator.client.post(project.url("annotate"), posted) for _ in range(2)]
    assert all("Task b" in reply.text for reply in replies)
    assert (stored(), Label.objects.get().seconds) == ({"a": SUCCESS}, 4.5)


def test_saving_adds_no_query_to_the_queues_own(project, annotator, add, django_assert_max_num_queries):
    add("a", "b", "c")
    posted = inputs(annotator.client.get("/annotate")) | {"answer.outcome": "success"}
    with django_assert_max_num_queries(99) as through_page:
        reply = annotator.client.post(project.url("annotate"), posted, headers={"X-Sheet": "1"})
    with django_assert_max_num_queries(99) as direct:
        submit(annotator.access, int(inputs(reply)["assignment"]), SUCCESS)
        next_assignment(annotator.access)
    # The session, the user, and their access to the project.
    assert len(through_page) <= len(direct) + 3


def test_an_annotator_gets_only_displayed_fields_of_their_own_items(project, annotator, add):
    ids = add("mine", "other", reference="the right answer", output=2**64 + 1)
    page = annotator.client.get("/annotate")
    raw = annotator.client.get(project.url("annotate-raw"), {"item": ids["mine"]})
    assert raw.json() == {"text": "Task mine", "output": 2**64 + 1}
    assert "the right answer" not in page.text
    assert "unsafe-eval" not in page["Content-Security-Policy"]

    other = {"item": ids["other"]}
    assert annotator.client.get(project.url("annotate-raw"), other).status_code == 404
    assert annotator.client.get(project.url("annotate"), other, headers={"X-Sheet": "1"}).status_code == 404
    assert annotator.client.get(project.url("annotate"), other).url == project.url("annotate")
    assert (
        annotator.client.post(project.url("annotate"), other | {"answer.outcome": "success"}).status_code
        == 404
    )
    assert annotator.api.post(project.url("api-my-flags"), {"item": "other"}).status_code == 404


def test_revising_shows_no_verdict_and_nobody_elses_answer(project, configure, person, add, request):
    configure(num_annotators_per_item=2)
    item = add("a")["a"]
    first, second = person("annotator"), person("annotator")
    submit(first.access, next_assignment(first.access).assignment.pk, SUCCESS, note="a private remark")
    request.getfixturevalue("judge")
    assert "simulated-judge" not in first.client.get(project.url("annotate"), {"item": item}).text
    assert first.api.put(project.url("api-my-labels"), {"item": "a", "answers": {"outcome": "failure"}})
    assert Label.objects.get(is_current=True, answers={"outcome": "failure"}).blind
    theirs = second.client.get(project.url("annotate")).text
    assert "simulated-judge" in theirs
    assert " checked" not in theirs
    assert "a private remark" not in theirs


def test_an_audit_member_is_served_without_a_verdict(configure, annotator, add, judge):
    configure(audit={"share": 1})
    add("a")
    page = annotator.client.get("/annotate").text
    assert "Task a" in page
    assert "simulated-judge" not in page


@pytest.mark.parametrize(
    "route", ["annotate", "annotate-raw", "my-history", "api-my-labels", "api-my-progress"]
)
def test_who_may_review(route, project, person, make_project):
    outsider = person("owner", make_project(org="other"))
    assert outsider.client.get(project.url(route)).status_code == 404
    assert person("viewer").client.get(project.url(route)).status_code == 403
    assert Client().get(project.url(route)).status_code == 401


def test_home_lists_only_ones_own_projects(project, person, annotator, add, make_project):
    make_project({"annotation_task_name": "Their project"}, org="other")
    add("a", "b", "c")
    submit(annotator.access, next_assignment(annotator.access).assignment.pk, SUCCESS)
    page = annotator.client.get("/").text
    assert "1 labelled · 2 left" in page
    assert "Their project" not in page
    assert "/admin/" not in page
    assert project.url("overview") in person("manager").client.get("/").text
    assert Client().get("/", headers={"Accept": "text/html"}).url.startswith("/accounts/login/")


def test_progress_keeps_to_the_quota_and_stops_counting(configure, annotator, add, monkeypatch):
    add(*"abcde")
    monkeypatch.setattr(progress, "MOST_COUNTED", 3)
    assert progress.progress_of(annotator.access) == progress.Progress(0, 3, more=True)
    configure(max_annotations_per_user=1)
    assert progress.progress_of(annotator.access) == progress.Progress(0, 1, more=False)
    submit(annotator.access, next_assignment(annotator.access).assignment.pk, SUCCESS)
    assert "You have done your share" in annotator.client.get("/annotate").text


def test_the_whole_flow_through_the_api(project, annotator, add, stored):
    add("a", "b")
    api, url = annotator.api, project.url
    assert api.get(url("api-my-task")).json()["schemes"][0]["labels"][0]["name"] == "success"
    first = api.post(url("api-queue-next")).json()["assignment"]
    for reason in ("Odd", "Personal data"):
        assert api.post(url("api-my-flags"), {"item": "a", "reason": reason}).json()["reason"] == reason
    assert Flag.objects.get().reason == "Personal data"

    second = api.post(url("api-skip", first), {"reason": "Not my field"}).json()["next"]["assignment"]
    assert Assignment.objects.get(pk=first).state == "skipped"
    assert [(row["item"], row["reason"]) for row in api.get(url("api-my-skips")).json()["results"]] == [
        ("a", "Not my field")
    ]
    assert [api.post(url("api-renew", each)).json()["held"] for each in (first, second)] == [False, True]
    assert api.post(url("api-renew", second + 1)).status_code == 404

    api.post(url("api-submit", second), {"answers": SUCCESS})
    revised = api.put(url("api-my-labels"), {"item": "b", "answers": {"outcome": "failure"}, "note": "Oops"})
    assert api.get(url("api-my-labels")).json()["results"] == [revised.json()]
    assert stored() == {"b": {"outcome": "failure"}}
    assert api.get(url("api-my-progress")).json() == {
        "labelled": 1,
        "left": 0,
        "more": False,
        "has_work": False,
    }


def test_a_question_added_after_the_page_was_drawn_gets_no_answer(project, configure, annotator, add, stored):
    add("a")
    page = annotator.client.get("/annotate")
    configure(
        annotation_schemes=[OUTCOME, {"annotation_type": "multiselect", "name": "new", "labels": ["x"]}]
    )
    annotator.client.post(project.url("annotate"), inputs(page) | {"answer.outcome": "success"})
    assert stored() == {"a": SUCCESS}
