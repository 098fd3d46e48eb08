import pytest

from annotation import extensions
from annotation.items import NewItem, store_items
from annotation.models import Label


@pytest.fixture(autouse=True)
def _no_audit(configure):
    configure(audit={"share": 0})


@pytest.fixture
def annotator(person):
    return person("annotator")


@pytest.fixture
def add(project):
    """Adds items by id, and returns their keys."""

    def add(*names, **data):
        return store_items(project, [NewItem(name, {"text": f"Task {name}", **data}) for name in names]).ids

    return add


@pytest.fixture
def stored(project):
    """The current answers on each item."""
    return lambda: dict(Label.objects.filter(is_current=True).values_list("item__external_id", "answers"))


@pytest.fixture
def judge(monkeypatch):
    """Gives every item an inline verdict."""
    verdict = {
        "scheme": "outcome",
        "label": "failure",
        "label_text": "failure",
        "confidence": 0.8,
        "reasoning": "The refund was <b>never</b> issued.",
        "judge": "simulated-judge",
        "shortened": False,
        "agreement": {"kappa": 0.62, "agreement_rate": 0.81, "n": 84},
    }
    monkeypatch.setattr(extensions, "inline_verdicts", [lambda project, item: [verdict]])


@pytest.fixture
def open_page(tab, log_in, project, annotator):
    """Opens the review page as `annotator`."""

    def open_page():
        log_in(tab, annotator)
        tab.goto(project.url("annotate"))
        tab.locator(".rv-item:focus, #rv-idle").wait_for()
        return tab

    return open_page
