"""What resends changed, for the manager who decides whether an item's labels still hold."""

from dataclasses import dataclass
from datetime import datetime
from os.path import commonprefix

from annotation.display import View, build_view, view_as_text
from annotation.models import Content, Item, Label, on_display
from annotation.settings import TaskSettings

MOST_TEXTS = 3
# Of each side. Comparing takes time that grows with the square of this.
MOST_CHARACTERS = 10_000
CONTEXT_CHARACTERS = 200


@dataclass(frozen=True)
class Change:
    sent_at: datetime
    before: str
    after: str
    is_cut: bool


def changes_since_labels(settings: TaskSettings, item: Item, view: View) -> list[Change]:
    """The newest texts that have outdated labels, each beside the present one."""
    if not item.outdated_answers:
        return []
    outdated = Label.objects.filter(~on_display(), item=item, is_current=True).values("content_id")
    now = view_as_text(view).text
    changes = []
    for content in Content.objects.filter(item=item, pk__in=outdated).order_by("-pk")[:MOST_TEXTS]:
        before, after = _differing_parts(view_as_text(build_view(settings, content.data)).text, now)
        is_cut = max(len(before), len(after)) > MOST_CHARACTERS
        changes.append(Change(content.created_at, before[:MOST_CHARACTERS], after[:MOST_CHARACTERS], is_cut))
    return changes


def _differing_parts(before: str, after: str) -> tuple[str, str]:
    """Both texts without the start and the end that they share, apart from a little context."""
    same_start = _shared_length(before, after)
    same_end = _shared_length(before[same_start:][::-1], after[same_start:][::-1])
    start, end = (max(0, same - CONTEXT_CHARACTERS) for same in (same_start, same_end))

    def middle(text: str) -> str:
        return ("…" if start else "") + text[start : len(text) - end] + ("…" if end else "")

    return middle(before), middle(after)


def _shared_length(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (text, not paths)
