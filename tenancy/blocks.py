"""Validated blocks of a project file or a request body, and their mistakes in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from tenancy.errors import Refused

M = TypeVar("M", bound=BaseModel)

MAX_MISTAKES_SHOWN = 50


class Block(BaseModel):
    """A mapping in a project file. Keys that it does not know are reported as warnings, not errors."""

    model_config = ConfigDict(
        extra="allow", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    # Potato's keys that change nothing here and lose nothing by it, so they earn no warning.
    harmless_keys: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        # YAML reads `key:` with nothing after it as null.
        if isinstance(data, Mapping):
            return {str(key): value for key, value in data.items() if value is not None}
        return data


def parse(model: type[M], data: Any, *, what: str = "The request") -> M:
    """Validate `data`, or refuse it with one line per mistake, each naming its key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise refusal_of(what, describe_mistakes(error)) from None


def refusal_of(what: str, mistakes: Sequence[str]) -> Refused:
    if len(mistakes) == 1:
        return Refused(f"{what} has a mistake. {mistakes[0]}")
    return Refused(f"{what} has {len(mistakes)} mistakes.", details=mistakes[:MAX_MISTAKES_SHOWN])


def describe_mistakes(error: ValidationError) -> list[str]:
    lines = []
    for mistake in error.errors():
        key = key_path(mistake["loc"])
        lines.append(f"{key}: {_fix(mistake)}" if key else _fix(mistake))
    return lines


def key_path(location: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def did_you_mean(word: str, known: Sequence[str]) -> str:
    """A hint to append to a message, or nothing when no known word is close."""
    close = get_close_matches(word, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _fix(mistake: ErrorDetails) -> str:
    match mistake["type"]:
        case "missing":
            return "is required; add it."
        case "value_error":
            return str(mistake["ctx"]["error"])
        case "extra_forbidden":
            return "is not a known key; remove it or correct its spelling."
        case "model_type" | "dict_type" | "model_attributes_type":
            return "should be a mapping of keys to values."
    return f"{mistake['msg'].removeprefix('Input ')}."


def ignored(path: str, key: str, known: Sequence[str]) -> str:
    return f"{path} is not supported and was ignored.{did_you_mean(key, known)}"


def unsupported_keys(value: Any, location: tuple[str | int, ...] = ()) -> Iterator[str]:
    """A warning for each key, at any depth, that no block knows."""
    if isinstance(value, Block):
        known = list(type(value).model_fields)
        for key in value.model_extra or {}:
            if key not in value.harmless_keys:
                yield ignored(key_path((*location, key)), key, known)
        for name in known:
            yield from unsupported_keys(getattr(value, name), (*location, name))
    elif isinstance(value, Mapping):
        for key, child in value.items():
            yield from unsupported_keys(child, (*location, key))
    elif isinstance(value, list | tuple):
        for index, child in enumerate(value):
            yield from unsupported_keys(child, (*location, index))
