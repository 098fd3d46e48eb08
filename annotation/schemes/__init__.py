"""The questions that a project asks of each item. Each type of question is one module."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import PlainValidator, SerializeAsAny

from annotation.display import View
from annotation.schemes.base import Scheme, quote
from annotation.schemes.likert import Likert
from annotation.schemes.multiselect import Multiselect
from annotation.schemes.radio import Radio
from annotation.schemes.select import Select
from annotation.schemes.span import Span
from annotation.schemes.text import Text
from tenancy.blocks import did_you_mean
from tenancy.errors import Refused

__all__ = ["AnyScheme", "Likert", "Multiselect", "Radio", "Scheme", "Select", "Span", "Text", "clean_answers"]

TYPES: dict[str, type[Scheme]] = {
    "radio": Radio,
    "select": Select,
    "likert": Likert,
    "multiselect": Multiselect,
    "span": Span,
    "text": Text,
}


def _read_scheme(data: Any) -> Scheme:
    if isinstance(data, Scheme):
        return data
    if not isinstance(data, Mapping):
        raise ValueError("should be a mapping with annotation_type, name and description.")
    kind = str(data.get("annotation_type") or "").strip().lower()
    if kind not in TYPES:
        problem = f"annotation_type {kind!r} is not supported" if kind else "annotation_type is missing"
        raise ValueError(f"{problem}. Use one of {', '.join(TYPES)}.{did_you_mean(kind, list(TYPES))}")
    return TYPES[kind].model_validate({**data, "annotation_type": kind})


AnyScheme = Annotated[
    Scheme, PlainValidator(_read_scheme, json_schema_input_type=dict[str, Any]), SerializeAsAny()
]


def clean_answers(
    schemes: Sequence[Scheme], answers: Mapping[str, Any], view: View | None = None, *, complete: bool = True
) -> dict[str, Any]:
    """Canonical answers, in the schemes' order. Null and blank text are no answer; an empty list is one.

    `complete` also insists on the required schemes, which labels made elsewhere need not have.
    """
    names = [scheme.name for scheme in schemes]
    for name in answers:
        if name not in names:
            known = f"The schemes are {', '.join(names)}." if names else "The project has no schemes yet."
            raise Refused(f"There is no scheme {quote(name)}. {known}{did_you_mean(name, names)}")
    cleaned = {}
    for scheme in schemes:
        value = answers.get(scheme.name)
        if value is not None and not (isinstance(value, str) and not value.strip()):
            cleaned[scheme.name] = scheme.clean(value, view)
        if complete and scheme.required and cleaned.get(scheme.name, []) == []:
            raise scheme.refuse("an answer is required.")
    if not cleaned:
        raise Refused("Answer at least one question.")
    return cleaned
