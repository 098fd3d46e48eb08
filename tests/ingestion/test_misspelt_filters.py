"""A filter that was ignored would give, or act on, more than was meant."""

import pytest
from django.core.management import CommandError, call_command

from annotation.models import Item


@pytest.fixture
def manager(project, person):
    manager = person("manager")
    manager.api.post(project.url("api-items"), [{"id": "a", "text": "A"}, {"id": "b", "text": "B"}])
    return manager


MISTAKES = {
    "stat=labelled": "There is no parameter 'stat'. Did you mean 'state'?",
    "STATE=labelled": "There is no parameter 'STATE'. Did you mean 'state'?",
    "state[]=labelled": "Did you mean 'state'?",
    "signal=score<0.5&signal=status": "signal is given more than once",
}


def test_lists_and_exports_refuse_what_they_would_ignore(project, manager):
    for route in ("api-export", "api-items", "api-queue", "triage-queue"):
        for query, cause in MISTAKES.items():
            reply = manager.api.get(f"{project.url(route)}?{query}")
            assert reply.status_code == 400 and cause in reply.json()["error"], (route, query)
    reply = manager.api.get(project.url("api-export"), {"with_verdict": "false"})
    assert "Did you mean 'with_verdicts'?" in reply.json()["error"]
    reply = manager.api.get(project.url("api-labels"), {"annotator": "annotator-1"})
    assert reply.json()["error"] == "There is no parameter 'annotator'. The parameters are cursor, limit."


def test_pages_neither_delete_nor_download_everything(project, manager):
    client = manager.client
    url = f"{project.url('items')}?stat=labelled"
    page = client.post(url, {"action": "delete", "every_match": "1"}, follow=True)
    assert Item.objects.count() == 2
    assert "Did you mean" in page.text and "deleted" not in page.text and "No traces yet" not in page.text
    for send in (client.get, client.post):
        assert send(f"{project.url('export')}?stat=labelled").status_code == 400


@pytest.mark.parametrize(
    ("where", "cause"),
    [(["stat=tied"], "Did you mean 'state'"), (["q=a", "q=b"], "more than once"), (["q= "], "FILTER=VALUE")],
)
def test_the_command_refuses_them_too(project, where, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("export_project", where=where, org=project.organisation.slug, project=project.slug)
