import pytest

from annotation.items import NewItem, item_named, store_items
from annotation.labels import adjudicate
from annotation.manage.lifecycle import set_archived
from judging.imports import import_verdicts
from judging.runs.start import start_plan
from tenancy.errors import Conflict


def test_an_archived_project_takes_no_gold_verdict_or_run(project, person):
    store_items(project, [NewItem("a", {"text": "Hello"})])
    access = person().access
    set_archived(access, True)
    verdict = {"item": "a", "judge": "j", "scheme": "outcome", "samples": ["success"]}
    with pytest.raises(Conflict, match="archived"):
        adjudicate(access, item_named("a"), {"outcome": "success"})
    with pytest.raises(Conflict, match="archived"):
        import_verdicts(access.project, [verdict])
    with pytest.raises(Conflict, match="archived"):
        start_plan(access.project, None, promote=[], actor=None)
