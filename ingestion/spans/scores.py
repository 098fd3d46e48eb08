"""Scores, which each team names and scales in its own way, as the signals that triage rules read."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from annotation.judgements import UNAIDED, kinds_named
from annotation.schemes.base import fold, spell
from tenancy.blocks import Block

ScoreValue = bool | float | str
Use = Literal["feedback", "score", "verdict", "keep", "ignore"]

_FEEDBACK = re.compile(r"feedback|thumb|(?<![a-z])(dis)?liked?(?![a-z])|vote|user.?score", re.IGNORECASE)
_HIGH_IS_BAD = re.compile(
    r"toxic|hallucinat|harm(?!less)|(?<!un)bias|risk|unsafe|inject|jailbreak|pii|refus|error|fail|frustrat"
    r"|incorrect|dislike|^(?!.*up).*down",
    re.IGNORECASE,
)
_NOT_QUALITY = re.compile(
    r"(?<![a-z])(cost|latency|duration|token|count|length|time)s?(?![a-z])", re.IGNORECASE
)
_BAD_WORDS = {"thumbs_down", "negative", "down", "👎", "bad", "dislike", "no", "false", "unhelpful", "fail"}
_GOOD_WORDS = {"thumbs_up", "positive", "up", "👍", "good", "like", "yes", "true", "helpful", "pass"}


class ScoreMapping(Block):
    """What the scores of one name mean."""

    name: str = Field(min_length=1)
    use: Use = "score"
    # The ends of a numeric scale. `worst` is the greater where a high value is bad.
    worst: float = 0.0
    best: float = 1.0
    # The categories that are bad. With none listed, common words such as "thumbs_down" are understood.
    negative: tuple[str, ...] = ()
    # For a verdict: the scheme, and the label that each value stands for.
    scheme: str = ""
    labels: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _values_as_text(cls, data: Any) -> Any:
        # YAML reads `true: success` and `1: success` with keys that are not text.
        if isinstance(data, Mapping) and isinstance(data.get("labels"), Mapping):
            labels = {spell(key): spell(label) for key, label in data["labels"].items()}
            return {**data, "labels": labels}
        return data

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.worst == self.best:
            raise ValueError(f"the worst and the best value of {self.name!r} are the same.")
        if self.use == "verdict" and not self.scheme:
            raise ValueError(f"{self.name!r} is used as a verdict, so it needs a scheme.")
        return self

    @classmethod
    def guessed(cls, name: str) -> Self:
        use: Use = "feedback" if _FEEDBACK.search(name) else "keep" if _NOT_QUALITY.search(name) else "score"
        inverted = bool(_HIGH_IS_BAD.search(name))
        return cls(name=name or "score", use=use, worst=float(inverted), best=float(not inverted))

    def quality(self, value: ScoreValue) -> float | None:
        """From 0, the worst, to 1. None for a value that is off the scale or an unknown word."""
        if isinstance(value, str):
            word = _word(value)
            if self.negative:
                return float(word not in map(_word, self.negative))
            if word in ("yes", "true", "no", "false"):
                return self.quality(word in _GOOD_WORDS)
            return 0.0 if word in _BAD_WORDS else 1.0 if word in _GOOD_WORDS else None
        if isinstance(value, bool):
            return float(value == (self.best > self.worst))
        if self.use == "feedback" and value == -1 and (self.worst, self.best) == (0, 1):
            return 0.0
        if not min(self.worst, self.best) <= value <= max(self.worst, self.best):
            return None
        return abs(value - self.worst) / abs(self.best - self.worst)

    def label(self, value: ScoreValue) -> Any:
        """The answer that an evaluator's value stands for. The scheme has yet to check it."""
        labels = {fold(key): label for key, label in self.labels.items()}
        if (exact := labels.get(fold(spell(value)))) is not None:
            return exact
        if (quality := self.quality(value)) is not None and (
            side := "good" if quality >= 0.5 else "bad"
        ) in labels:
            return labels[side]
        return value


def _word(text: str) -> str:
    return re.sub(r"[ -]", "_", fold(text))


def mapping_for(name: str, mappings: Iterable[ScoreMapping]) -> ScoreMapping:
    return next((mapping for mapping in mappings if mapping.name == name), None) or ScoreMapping.guessed(name)


def signal_name(name: str) -> str:
    """A rule's `field` is a dotted path."""
    return name.replace(".", "_")


def item_signals(
    scores: Sequence[tuple[str, ScoreValue]],
    mappings: Sequence[ScoreMapping] = (),
    graded: Container[str] = (),
) -> dict[str, Any]:
    """The scores' signals, and what those would be without evaluators.

    `graded` names scores that are known to come from an evaluator or an annotator. One that measures
    quality is taken for theirs too, since evaluators also report through the route that applications use.
    Such a score may rank a trace, but a blind reviewer's badge must not tell of it.
    """
    signals = signals_of(scores, mappings)
    judged = {
        name
        for name, _ in scores
        if (use := mapping_for(name, mappings).use) not in ("ignore", "verdict")
        and (use == "score" or name in graded or kinds_named(name))
    }
    if not judged:
        return signals | {UNAIDED: None}
    others = signals_of([score for score in scores if score[0] not in judged], mappings)
    unaided = {
        key: None if others[key] == signals[key] else others[key] or "" for key in ("feedback", "score")
    }
    return signals | {UNAIDED: unaided | {"scores": dict.fromkeys(map(signal_name, judged), "")}}


def signals_of(
    scores: Iterable[tuple[str, ScoreValue]], mappings: Sequence[ScoreMapping] = ()
) -> dict[str, Any]:
    """`feedback` and `score`, each from the worst that applies, and `scores`. None takes a signal away."""
    by_name: dict[str, ScoreValue | None] = {}
    worst: dict[str, float] = {}
    for name, value in scores:
        mapping = mapping_for(name, mappings)
        by_name[signal_name(name)] = None if mapping.use in ("ignore", "verdict") else value
        if (quality := mapping.quality(value)) is not None:
            worst[mapping.use] = min(quality, worst.get(mapping.use, 1.0))
    feedback = worst.get("feedback", 0.5)
    return {
        "feedback": "thumbs_down" if feedback < 0.5 else "thumbs_up" if feedback > 0.5 else None,
        "score": worst.get("score"),
        "scores": by_name,
    }
