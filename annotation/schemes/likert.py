import re
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from annotation.display import View
from annotation.schemes.base import Option, quote
from annotation.schemes.choice import SingleChoice

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,9})(?:[.,]0*)?")


class Likert(SingleChoice):
    """A point on a scale. Its value is a number from 1, or the label itself when the labels are numbers."""

    harmless_keys = SingleChoice.harmless_keys | {"displaying_score"}
    widget = "review/widgets/likert.html"
    ordinal = True

    annotation_type: Literal["likert"] = "likert"
    labels: tuple[Option, ...] = ()
    size: int | None = Field(None, ge=2, le=101)
    min_label: str = ""
    max_label: str = ""

    @model_validator(mode="after")
    def _has_points(self) -> Self:
        if len(self.options) < 2:
            raise ValueError("a likert scheme needs a size, such as 5, or at least two labels.")
        return self

    @cached_property
    def options(self) -> tuple[Option, ...]:
        return self.labels or tuple(Option(name=str(point)) for point in range(1, (self.size or 0) + 1))

    @cached_property
    def points(self) -> dict[str, int]:
        numbers = [int(match[1]) for name in self.names if (match := _WHOLE_NUMBER.fullmatch(name))]
        numeric = len(set(numbers)) == len(self.names)
        return dict(zip(self.names, numbers if numeric else range(1, len(self.names) + 1), strict=True))

    @cached_property
    def categories(self) -> tuple[int, ...]:
        return tuple(sorted(self.points.values()))

    @property
    def has_words(self) -> bool:
        return any(not _WHOLE_NUMBER.fullmatch(name) for name in self.names)

    def value_of(self, option: Option) -> int:
        return self.points[option.name]

    def digits(self) -> list[str]:
        # On a scale from 0, or one listed from the top, the key 3 must still mean 3.
        keys = {10: "0"} if 0 not in self.categories else {}
        return [str(point) if 0 <= point <= 9 else keys.get(point, "") for point in self.points.values()]

    def clean(self, value: Any, view: View | None = None) -> int:
        # A number is a point even if some label spells it, so that a clean value stays as it is.
        number = _WHOLE_NUMBER.fullmatch(str(value).strip(" \t\r\n\"'"))
        if number and int(number[1]) in self.categories:
            return int(number[1])
        if (name := self.find_label(value)) is not None:
            return self.points[name]
        words = f", or one of {', '.join(self.names)}" if self.has_words else ""
        low, high = self.categories[0], self.categories[-1]
        raise self.refuse(
            f"{quote(value)} is not on its scale. Give a whole number from {low} to {high}{words}."
        )

    def describe(self, value: Any) -> str:
        name = next((name for name, point in self.points.items() if point == value), None)
        return f"{value} ({name})" if name and self.has_words else super().describe(value)

    def judge_schema(self, *, reverse: bool = False) -> dict[str, Any]:
        return {"type": "integer", "enum": [self.points[option.name] for option in self.offered(reverse)]}

    def judge_instructions(self, *, reverse: bool = False) -> str:
        ends = {self.names[0]: self.min_label, self.names[-1]: self.max_label}
        lines = []
        for option in self.offered(reverse):
            meanings = [option.name if self.has_words else "", ends.get(option.name), option.tooltip]
            meaning = "; ".join(dict.fromkeys(filter(None, meanings)))
            lines.append(f"- {self.points[option.name]}{f': {meaning}' if meaning else ''}")
        return "Choose exactly one number on this scale:\n" + "\n".join(lines)
