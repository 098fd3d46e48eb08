"""What every scheme type knows: its options, its values, its widget, and how to ask a judge."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from annotation.display import View
from tenancy.blocks import Block, did_you_mean
from tenancy.errors import Refused

_WRAPPING = " \t\r\n\"'`“”‘’«»"
_LONGEST_QUOTE = 60
_DIGITS = "1234567890"


class Choice(NamedTuple):
    """One thing that a widget offers."""

    value: str
    title: str
    tooltip: str
    key: str


class Requirement(Block):
    required: bool = False


class Scheme(Block):
    harmless_keys = frozenset({"annotation_id"})

    # The template that draws it in the form.
    widget: ClassVar[str]
    judgeable: ClassVar[bool] = True
    ordinal: ClassVar[bool] = False
    # Its answers point into the item's text, so `clean` wants the view and the page shows text verbatim.
    marks_text: ClassVar[bool] = False

    annotation_type: str
    name: str = Field(min_length=1, max_length=200)
    description: str = ""
    required: bool = False
    label_requirement: Requirement = Requirement()

    @model_validator(mode="after")
    def _either_spelling_requires(self) -> Self:
        if self.label_requirement.required:
            self.__dict__["required"] = True
        return self

    @property
    def categories(self) -> tuple[Any, ...] | None:
        """The values of a single-choice scheme, in order."""
        return None

    @property
    def input_name(self) -> str:
        return f"answer.{self.name}"

    def to_form(self, value: Any) -> list[str]:
        """A clean answer as the values of the widget's inputs."""
        return [str(value)]

    def from_form(self, values: list[str]) -> Any:
        return values[-1] if values else None

    @property
    def options(self) -> tuple["Option", ...]:
        """The labels that it offers, if any."""
        return ()

    def clean(self, value: Any, view: View | None = None) -> Any:
        """The canonical JSON value of an answer, or Refused."""
        raise NotImplementedError

    def gold(self, values: Sequence[Any]) -> Any:
        """What people's clean answers come to. None when there are none, or on a tie."""
        raise NotImplementedError

    def vote(self, samples: Sequence[Any]) -> tuple[Any, float]:
        """A judge's prediction and its confidence. A None sample is an abstention, and counts in k."""
        raise NotImplementedError

    def describe(self, value: Any) -> str:
        return "No answer" if value is None else str(value)

    def describe_in(self, value: Any, view: View) -> str:
        """As `describe`, for a reader who has the item."""
        return self.describe(value)

    def judge_schema(self, *, reverse: bool = False) -> dict[str, Any]:
        """The strict JSON schema of a judge's answer. `reverse` offers the labels last to first."""
        raise Refused(f"A judge cannot answer {self.name!r}, which is a {self.annotation_type} scheme.")

    def judge_instructions(self, *, reverse: bool = False) -> str:
        raise Refused(f"A judge cannot answer {self.name!r}, which is a {self.annotation_type} scheme.")

    def read_judged(self, value: Any, view: View | None = None) -> Any:
        """A judge's answer as a clean value, or None, an abstention."""
        try:
            return self.clean(value, view)
        except Refused:
            return None

    def refuse(self, problem: str) -> Refused:
        return Refused(f"{self.name}: {problem}", scheme=self.name)


class Option(Block):
    """One of a scheme's labels."""

    harmless_keys = frozenset({"color", "abbreviation"})

    name: str = Field(min_length=1)
    displayed_label: str = ""
    tooltip: str = ""
    key_value: str = ""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        data = data if isinstance(data, Mapping | Option) else {"name": data}
        if isinstance(data, Mapping) and isinstance(data.get("name"), bool | int | float | str):
            return {**data, "name": spell(data["name"]).strip()}
        return data

    @property
    def title(self) -> str:
        return self.displayed_label or self.name


class Labelled(Scheme):
    """A scheme whose answers are drawn from a list of labels."""

    labels: tuple[Option, ...] = Field(min_length=1)
    # Unlike Potato's, digit shortcuts are on unless turned off.
    sequential_key_binding: bool = True

    @field_validator("labels")
    @classmethod
    def _labels_differ(cls, labels: tuple[Option, ...]) -> tuple[Option, ...]:
        if name := first_repeated(label.name for label in labels):
            raise ValueError(f"the label {name!r} is listed twice; remove one.")
        if key := first_repeated(label.key_value.lower() for label in labels if label.key_value):
            raise ValueError(f"two labels have the key_value {key!r}; give each its own.")
        return labels

    @property
    def options(self) -> tuple[Option, ...]:
        return self.labels

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(option.name for option in self.options)

    @cached_property
    def choices(self) -> tuple[Choice, ...]:
        taken = {option.key_value for option in self.options}
        digits = [
            digit if self.sequential_key_binding and digit not in taken else "" for digit in self.digits()
        ]
        return tuple(
            Choice(
                str(self.value_of(option)), option.title, option.tooltip, option.key_value.lower() or digit
            )
            for option, digit in zip(self.options, digits, strict=True)
        )

    def value_of(self, option: Option) -> Any:
        return option.name

    def digits(self) -> list[str]:
        """Each option's digit key, or nothing."""
        return [_DIGITS[index : index + 1] for index in range(len(self.options))]

    @cached_property
    def _by_folded_name(self) -> dict[str, str | None]:
        folded: dict[str, str | None] = {}
        for name in self.names:
            # Labels that fold alike can only be told apart by their exact spelling.
            folded[fold(name)] = None if fold(name) in folded else name
        return folded

    def find_label(self, value: Any) -> str | None:
        """The label that `value` spells, apart from case, space, quotes and a final full stop."""
        if not isinstance(value, str | int | float):
            return None
        text = spell(value)
        if text in self.names:
            return text
        spellings = [fold(text), *(["yes" if value else "no"] if isinstance(value, bool) else [])]
        return next(filter(None, (self._by_folded_name.get(each) for each in spellings if each)), None)

    def clean_label(self, value: Any) -> str:
        if (name := self.find_label(value)) is None:
            hint = did_you_mean(value[:_LONGEST_QUOTE], self.names) if isinstance(value, str) else ""
            raise self.refuse(
                f"{quote(value)} is not one of its labels ({', '.join(self.names[:30])}).{hint}"
            )
        return name

    def offered(self, reverse: bool) -> list[Option]:
        return list(reversed(self.options) if reverse else self.options)

    def list_labels(self, reverse: bool) -> str:
        return "\n".join(
            f"- {option.name}{f': {option.tooltip}' if option.tooltip else ''}"
            for option in self.offered(reverse)
        )


def spell(value: str | float) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def fold(text: str) -> str:
    return " ".join(text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING).casefold().split())


def quote(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def first_repeated(names: Iterable[str]) -> str | None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None
