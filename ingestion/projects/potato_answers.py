"""Answers as Potato stores them, which is as pairs of a name and a value, and back again."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from annotation.schemes import Scheme

Pairs = Sequence[tuple[str, Any]]

# Names under which Potato keeps something that is not one of the scheme's labels.
REMARKS = ("free_response", "bad_text")
_UNTICKED = ("", "false", "0", "none")


def as_label(value: Any) -> Any:
    """Potato's YAML reader makes True and False of the labels yes and no."""
    if isinstance(value, list):
        return [as_label(each) for each in value]
    return value == "True" if value in ("True", "False") else value


def ticked(pairs: Pairs) -> list[Any]:
    """A label called `none`, `false` or `0` is ticked when its value is its own name."""
    return [
        as_label(name) for name, value in pairs if str(value) == name or str(value).lower() not in _UNTICKED
    ]


def _last_ticked(pairs: Pairs) -> Any:
    return next(reversed(ticked(pairs)), None)


def _selected(pairs: Pairs) -> Any:
    return as_label(pairs[-1][1])


def _written(pairs: Pairs) -> str:
    given = [(name, value) for name, value in pairs if value not in (None, "")]
    return "\n".join(str(value) if name == "text_box" else f"{name}: {value}" for name, value in given)


class _Form(NamedTuple):
    read: Callable[[Pairs], Any]
    write: Callable[[Any], dict[str, Any]]


_CHOICE = _Form(_last_ticked, lambda value: {str(value): str(value)})
_FORMS = {
    "radio": _CHOICE,
    "likert": _CHOICE,
    "select": _Form(_selected, lambda value: {"select-one": value}),
    "multiselect": _Form(ticked, lambda names: {name: name for name in names}),
    "text": _Form(_written, lambda text: {"text_box": text}),
}


def from_pairs(scheme: Scheme, pairs: Pairs) -> Any:
    """The answer, or None. Spans are stored apart."""
    form = _FORMS.get(scheme.annotation_type)
    return form.read(pairs) if form and pairs else None


def to_pairs(scheme: Scheme, value: Any) -> dict[str, Any]:
    return _FORMS[scheme.annotation_type].write(value)


def pair_names(scheme: Scheme) -> list[str]:
    """Every name that `to_pairs` can give."""
    answers = scheme.categories or [[option.name for option in scheme.options]]
    return list(dict.fromkeys(name for answer in answers for name in to_pairs(scheme, answer)))
