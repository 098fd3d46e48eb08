"""What an item's payload and signals make of its row: title, priority, place in the queue, and cap."""

import hashlib
from collections.abc import Container, Iterable, Mapping
from itertools import chain
from typing import Any

import msgspec

from annotation import extensions
from annotation.display import title_of
from annotation.extensions import Ranking, Score
from annotation.settings import Strategy, TaskSettings
from tenancy.models import Project

LAST = 1e300
FIRST = -1e300
# Small enough that a tie-break never reorders two priorities, large enough to survive adding to one.
TIE_BREAK = 1e-6
MAX_FACETS = 40
MAX_FACET_LENGTH = 80

_SCALARS = frozenset((int, float, bool))
_UNRANKED = Ranking(lambda _: Score())


class Placement(msgspec.Struct, gc=False):
    """Columns of Item, under their own names."""

    title: str
    priority: float | None
    rule: str
    badge: str
    blind_badge: str
    position: float
    wanted: int


PLACEMENT_COLUMNS = (
    "title text, priority float8, rule text, badge text, blind_badge text, position float8, wanted smallint"
)


def draw(seed: object, external_id: str) -> float:
    """A uniform number in [0, 1) that depends on nothing else."""
    digest = hashlib.blake2b(f"{seed}\n{external_id}".encode(), digest_size=8).digest()
    return (int.from_bytes(digest) >> 11) / 2**53


def overlay(data: Mapping[str, Any], signals: Mapping[str, Any]) -> Mapping[str, Any]:
    """`data` with `signals` merged over it at every depth. A signal of None removes its key."""
    if not signals:
        return data
    merged = dict(data)
    for key, value in signals.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            below = merged.get(key)
            merged[key] = overlay(below if isinstance(below, dict) else {}, value)
        else:
            merged[key] = value
    return merged


def facets_of(data: Mapping[str, Any], skipped: Container[str]) -> dict[str, Any]:
    """The short values at the top of a payload, and in its metadata."""
    values: Iterable[tuple[str, Any]] = data.items()
    if isinstance(metadata := data.get("metadata"), dict):
        values = chain(values, ((f"metadata.{key}", value) for key, value in metadata.items()))
    facets = {}
    for key, value in values:
        kind = type(value)
        short = len(value) <= MAX_FACET_LENGTH if kind is str else kind in _SCALARS
        if short and len(key) <= MAX_FACET_LENGTH and key not in skipped:
            facets[key] = value
            if len(facets) == MAX_FACETS:
                break
    return facets


class Placer:
    """Places items under the project's settings as they are when it is made."""

    def __init__(self, project: Project) -> None:
        self.settings = settings = TaskSettings.of(project)
        self.salt = str(project.salt)
        self.ranking = next(filter(None, (ranking(project) for ranking in extensions.rankings)), _UNRANKED)
        # The row has these already, as its id and title.
        self.not_facets = (settings.item_properties.id_key, settings.item_properties.text_key)
        self.overlap = settings.num_annotators_per_item.overlap_sample
        self.strategy, self.cap = settings.strategy, settings.annotators_per_item

    def place(self, external_id: str, data: Mapping[str, Any], signals: Mapping[str, Any]) -> Placement:
        score = self.ranking.score(overlay(data, signals))
        return Placement(
            title_of(self.settings, data),
            score.priority,
            score.rule,
            score.badge,
            score.blind_badge,
            self._position(external_id, score),
            self._cap(external_id),
        )

    def _position(self, external_id: str, score: Score) -> float:
        if self.strategy is not Strategy.PRIORITY:
            shuffled = self.strategy is Strategy.RANDOM
            return draw(f"order {self.settings.random_seed}", external_id) if shuffled else 0.0
        if score.priority is None:
            return LAST
        position = -score.priority if self.ranking.highest_first else score.priority
        return min(max(position - TIE_BREAK * score.tie_break, FIRST / 2), LAST / 2)

    def _cap(self, external_id: str) -> int:
        overlap = self.overlap
        if overlap and draw(f"overlap {overlap.seed}", external_id) < overlap.fraction:
            return self.settings.highest_cap
        return self.cap
