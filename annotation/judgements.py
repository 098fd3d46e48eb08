"""Finding verdicts and people's labels among an item's own fields, where no import has moved them out."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from annotation.display.automatic import EVIDENCE, choose_keys, words_of
from annotation.extensions import MODEL_SIGNALS
from annotation.models import Exposure, Item
from annotation.schemes.base import fold
from annotation.settings import TaskSettings

Kind = Exposure.Kind

# The signal that holds the others as they would be if no outside evaluator had scored the item.
UNAIDED = "unaided"

_WORDS = {
    Kind.VERDICT: "verdict judge judgement judgment judged grade graded grader eval evaluation evaluator "
    "assessment critique",
    Kind.ANSWERS: "label labeled labelled gold golden truth gt human annotation annotator rater reviewer "
    "rating rated correct correctness winner preference preferred",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
# `eval_set` and `judge_model` say how an item was judged, and not with what result.
_SETUP = frozenset({"id", "set", "split", "suite", "run", "name", "model", "version", "prompt", "at", "time"})
# What the agent or its user reported is a signal, which blind reviewers may know of.
_REPORTED = frozenset({"status", "feedback", "user"})
# Room for space and quotes around a label.
_PADDING = 8

_fold = lru_cache(maxsize=4096)(fold)


@lru_cache(maxsize=4096)
def kinds_named(name: str) -> frozenset[Kind]:
    """What a field, a dotted path or a score of this name holds."""
    words = words_of(name)
    kinds = {_KINDS.get(word) or _KINDS.get(word.removesuffix("s")) for word in words}
    if _REPORTED.intersection(words):
        kinds.discard(Kind.ANSWERS)
    return frozenset() if words and words[-1] in _SETUP else frozenset(filter(None, kinds))


def scored_by_evaluator(item: Item) -> bool:
    return UNAIDED in item.signals


class Judgements:
    """Reads a project's items for what their fields give away, beyond what annotators are shown."""

    def __init__(self, settings: TaskSettings) -> None:
        self._settings, schemes = settings, settings.annotation_schemes
        self._chosen = {field.key for field in settings.instance_display.fields}
        self._schemes = {_fold(scheme.name) for scheme in schemes}
        self._labels = {_fold(option.name) for scheme in schemes for option in scheme.options}
        self._longest = max(map(len, self._labels), default=0) + _PADDING

    def __call__(self, data: Mapping[str, Any]) -> set[Kind]:
        found: set[Kind] = set()
        for key, value in data.items():
            if key in self._chosen or _is_empty(value):
                continue
            # An automatic display shows a field without the judgements that are nested in it.
            if isinstance(value, list | dict):
                found.update(_nested(value))
            if (own := self._of_column(key, value)) and (
                self._chosen or key not in choose_keys(self._settings, data)
            ):
                found |= own
        return found

    def told_by(self, path: str, *values: Any) -> bool:
        """Whether a rule or a filter that compares this path with these values gives any away."""
        if f"{path}.".startswith(MODEL_SIGNALS) or kinds_named(path):
            return True
        return path not in self._chosen and any(self._of_column(path, value) for value in (None, *values))

    def _of_column(self, key: str, value: Any) -> frozenset[Kind]:
        if named := kinds_named(key):
            return named
        if _fold(key) in self._schemes:
            return frozenset({Kind.ANSWERS})
        # A column of labels under any other name, such as a model's.
        is_label = isinstance(value, str) and len(value) <= self._longest and _fold(value) in self._labels
        return frozenset({Kind.VERDICT} if is_label and _REPORTED.isdisjoint(words_of(key)) else ())


def _nested(value: Any) -> Iterator[Kind]:
    if isinstance(value, list):
        for element in value:
            yield from _nested(element)
    elif isinstance(value, dict):
        if value.get("kind") == "evaluation":  # an evaluator's span
            yield Kind.VERDICT
        for key, child in value.items():
            if key not in EVIDENCE and not _is_empty(child):
                yield from kinds_named(key)
                yield from _nested(child)


def _is_empty(value: Any) -> bool:
    return not value and value != 0
