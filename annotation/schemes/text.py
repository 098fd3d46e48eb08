from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from annotation.display import View
from annotation.schemes.base import Scheme, quote, spell

MAX_TEXT_LENGTH = 100_000


class Text(Scheme):
    """Free text."""

    widget = "review/widgets/text.html"
    judgeable = False

    annotation_type: Literal["text"] = "text"
    multiline: bool = False
    rows: int = Field(3, ge=1, le=100)
    placeholder: str = ""
    min_chars: int = Field(0, ge=0)

    def clean(self, value: Any, view: View | None = None) -> str:
        if not isinstance(value, str | int | float):
            raise self.refuse(f"{quote(value)} should be text.")
        text = spell(value).strip()
        if 0 < len(text) < self.min_chars:
            raise self.refuse(f"write at least {self.min_chars} characters; this has {len(text)}.")
        if len(text) > MAX_TEXT_LENGTH:
            raise self.refuse(f"write at most {MAX_TEXT_LENGTH:,} characters; this has {len(text):,}.")
        return text

    def gold(self, values: Sequence[Any]) -> str | None:
        """Everything that was written. People never word things alike, so a difference is no tie."""
        return "\n\n".join(dict.fromkeys(values)) if values else None

    def vote(self, samples: Sequence[Any]) -> tuple[str | None, float]:
        answers = [sample for sample in samples if sample is not None]
        winner = max(answers, key=answers.count, default=None)
        return winner, answers.count(winner) / len(samples) if answers else 0.0
