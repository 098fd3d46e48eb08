"""The fields of an item that a model may learn from."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from annotation.extensions import MODEL_SIGNALS
from annotation.settings import TaskSettings

# Columns that hold the answer would make a model look perfect on old items and useless on new ones.
_HOLDS_THE_ANSWER = re.compile(r"label|gold|truth|human|annotat|rater|reviewer|reference|expected", re.I)


def model_fields(task: TaskSettings, facets: Mapping[str, Any], signals: Mapping[str, Any]) -> dict[str, Any]:
    barred = {
        task.item_properties.id_key,
        task.item_properties.text_key,
        *task.hidden_fields,
        *(each.name for each in task.annotation_schemes),
    }
    fields = {**facets, **dict(_flattened(signals))}
    return {name: value for name, value in fields.items() if name not in barred and _is_usable(name)}


@lru_cache(maxsize=4096)
def _is_usable(name: str) -> bool:
    return not name.startswith(MODEL_SIGNALS) and not _HOLDS_THE_ANSWER.search(name)


def _flattened(signals: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in signals.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield f"{prefix}{key}", value
