"""An item's page shows what a resend changed, so that a manager can tell whether to keep its labels."""

import re

import pytest

from annotation.items import NewItem, item_named, store_items
from annotation.labels import NewLabel, import_labels
from annotation.manage.changes import MOST_CHARACTERS
from annotation.resends import count_earlier_labels

FILLER = "Nothing happens here. " * 2000


@pytest.fixture
def shown_change(project, configure, person):
    configure(audit={"share": 0})
    manager = person()
    store_items(project, [NewItem("a", {"text": f"{FILLER}It costs <b>10</b> euros. {FILLER}"})])
    item = item_named("a").pk
    import_labels(project, [NewLabel(item, person("annotator").member.pk, {"outcome": "success"})])

    def shown_change(resent=None):
        if resent:
            store_items(project, [NewItem("a", {"text": resent})])
        page = manager.client.get(f"{project.url('items')}{item}/").text
        found = re.search(r'<section class="as-card mg-change">.*?</section>', page, re.DOTALL)
        return found and found[0]

    return shown_change


def test_a_small_change_in_a_long_text_is_marked_until_the_labels_are_kept(project, shown_change):
    assert shown_change() is None
    change = shown_change(f"{FILLER}It costs 20 euros. {FILLER}")
    assert "<del>&lt;b&gt;10&lt;/b&gt; </del><ins>20 </ins>" in change
    assert len(change) < 1500 and "only its start" not in change
    count_earlier_labels(project, [item_named("a").pk])
    assert shown_change() is None


def test_a_long_change_is_cut_and_says_so(shown_change):
    change = shown_change(FILLER.upper())
    assert "only its start" in change and len(change) < 4 * MOST_CHARACTERS
