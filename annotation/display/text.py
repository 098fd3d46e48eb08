"""A view as plain text, for a judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from annotation.display.settings import DisplaySettings
from annotation.display.view import Field, View, build_view, displayed_data
from annotation.traces import Kind, Step

# A step that is cut keeps at least this much, split between its start and its end.
_SHORTEST_CUT = 120


@dataclass(frozen=True, slots=True)
class Transcript:
    text: str
    # How many characters of the item were left out.
    omitted: int = 0


@dataclass(slots=True)
class _Passage:
    heading: str
    text: str
    is_output: bool = False
    protected: bool = True
    keep: int | None = None

    def __str__(self) -> str:
        text = self.text if self.keep is None else _cut(self.text, self.keep)
        return f"{self.heading}\n{text}" if text else self.heading


def view_as_text(view: View, limit: int | None = None) -> Transcript:
    """Everything that an annotator sees, cut down to `limit` characters if need be.

    Tool outputs lose their middles first, longest first, and then the other steps of a trace. Plain fields,
    the first request and the final answer are never cut, so the text can still be longer than `limit`.
    """
    passages = [passage for field in view.fields for passage in _passages(field)]
    text = _join(passages)
    for outputs in (True, False):
        if limit is None or len(text) <= limit:
            break
        _shorten(
            [each for each in passages if not each.protected and each.is_output == outputs], len(text) - limit
        )
        text = _join(passages)
    return Transcript(text, sum(len(each.text) - each.keep for each in passages if each.keep is not None))


def display_alike(settings: DisplaySettings, first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two payloads read the same. They may differ in hidden fields, and in the ids inside a trace."""
    one, other = (msgspec.json.encode(displayed_data(settings, data)) for data in (first, second))
    return one == other or view_as_text(build_view(settings, first)) == view_as_text(
        build_view(settings, second)
    )


def _passages(field: Field) -> list[_Passage]:
    if not field.is_trace:
        return [_Passage(f"## {field.label}", field.steps[0].text)]
    protected = (field.request, field.answer)
    return [_Passage(f"## {field.label}", "")] + [
        _Passage(_heading(index, step, field), step.text, step.kind is Kind.RESULT, index in protected)
        for index, step in enumerate(field.steps)
    ]


def _heading(index: int, step: Step, field: Field) -> str:
    notes = [
        f"answers step {step.call + 1}" if step.call is not None and step.call != index - 1 else "",
        "failed" if step.failed and step.kind is not Kind.ERROR else "",
        "final answer" if index == field.answer and (step.final or step.kind is Kind.ASSISTANT) else "",
        f"{step.seconds:g} s" if step.seconds is not None else "",
    ]
    remarks = ", ".join(filter(None, notes))
    return f"[{index + 1}] {step.heading}{f' ({remarks})' if remarks else ''}".rstrip()


def _join(passages: Sequence[_Passage]) -> str:
    return "\n\n".join(map(str, passages))


def _shorten(passages: Sequence[_Passage], excess: int) -> None:
    """Cut all to the greatest common length that saves `excess` characters."""
    lengths = [len(passage.text) for passage in passages]

    def saving(length: int, keep: int) -> int:
        return length - keep - len(_gap(length))

    low, high = _SHORTEST_CUT, max(lengths, default=0)
    while low < high:
        middle = (low + high + 1) // 2
        if sum(max(0, saving(length, middle)) for length in lengths) >= excess:
            low = middle
        else:
            high = middle - 1
    for passage in passages:
        if saving(len(passage.text), low) > 0:
            passage.keep = low


def _gap(count: int) -> str:
    return f"\n[… {count} characters left out …]\n"


def _cut(text: str, keep: int) -> str:
    tail = keep // 3
    return f"{text[: keep - tail]}{_gap(len(text) - keep)}{text[-tail:]}"
