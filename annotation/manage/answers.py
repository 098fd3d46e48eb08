"""Answers in words, for lists."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from annotation.display import View
from annotation.models import Gold, Item, Label
from annotation.settings import TaskSettings


@dataclass(frozen=True)
class Answer:
    scheme: str
    # None on a tie.
    text: str | None
    adjudicated: bool = False


def in_words(settings: TaskSettings, answers: Mapping[str, Any], view: View | None = None) -> list[Answer]:
    return [
        Answer(scheme.name, scheme.describe_in(value, view) if view else scheme.describe(value))
        for scheme in (*settings.annotation_schemes, *settings.retired_schemes)
        if (value := answers.get(scheme.name)) is not None
    ]


def gold_in_words(settings: TaskSettings, items: Iterable[Item]) -> dict[int, list[Answer]]:
    rows = {(gold.item_id, gold.scheme): gold for gold in Gold.objects.filter(item__in=list(items))}
    described: dict[int, list[Answer]] = defaultdict(list)
    for item in {item for item, _ in rows}:
        for scheme in settings.annotation_schemes:
            if gold := rows.get((item, scheme.name)):
                text = None if gold.value is None else scheme.describe(gold.value)
                described[item].append(Answer(scheme.name, text, gold.adjudicated))
    return described


def labels_in_words(settings: TaskSettings, item: Item, view: View) -> list[tuple[Label, list[Answer], bool]]:
    """Each label, its answers, and whether it was made on what the item displays."""
    labels = Label.objects.filter(item=item).select_related("annotator").order_by("-is_current", "pk")
    marked = [(label, item.displays(label.content_id)) for label in labels]
    return [
        (label, in_words(settings, label.answers, view if shown else None), shown) for label, shown in marked
    ]
