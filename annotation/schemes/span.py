import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

from annotation.display import View
from annotation.schemes.base import Labelled, quote, spell
from tenancy.errors import Refused
from tenancy.text import load_json

MAX_SPANS = 1000
# Two spans with one label are the same finding when this much of their union is in both.
_SAME_FINDING = 0.5
_OFFSET = re.compile(r"[0-9]{1,12}")
_NO_STEP = -1


class _Mark(NamedTuple):
    field: str
    step: int
    start: int
    end: int
    label: str

    @classmethod
    def of(cls, span: Mapping[str, Any]) -> "_Mark":
        return cls(
            span.get("field", ""), span.get("step", _NO_STEP), span["start"], span["end"], span["label"]
        )

    def as_json(self) -> dict[str, Any]:
        span = {"start": self.start, "end": self.end, "label": self.label}
        return (
            span
            | ({"field": self.field} if self.field else {})
            | ({"step": self.step} if self.step >= 0 else {})
        )

    def overlap(self, other: "_Mark") -> float:
        if (self.field, self.step, self.label) != (other.field, other.step, other.label):
            return 0.0
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared / (max(self.end, other.end) - min(self.start, other.start))


class Span(Labelled):
    """Labelled stretches of text, which may overlap.

    Each is `{start, end, label}` in code points, end exclusive. Outside the target field it also has `field`,
    and in a trace `step`, from 0.
    """

    harmless_keys = Labelled.harmless_keys | {"title"}
    widget = "review/widgets/span.html"
    marks_text = True

    annotation_type: Literal["span"] = "span"
    target_field: str = ""

    def to_form(self, value: Any) -> list[str]:
        return [json.dumps(value)]

    def from_form(self, values: list[str]) -> Any:
        return load_json(values[-1]) if values and values[-1] else []

    def clean(self, value: Any, view: View | None = None) -> list[dict[str, Any]]:
        if not isinstance(value, list | tuple) or not all(isinstance(span, Mapping) for span in value):
            raise self.refuse(f"{quote(value)} should be a list of {{start, end, label}}, or [] for none.")
        if len(value) > MAX_SPANS:
            raise self.refuse(f"an answer can have at most {MAX_SPANS:,} spans; this has {len(value):,}.")
        return [mark.as_json() for mark in sorted({self._clean_span(span, view) for span in value})]

    def _clean_span(self, span: Mapping[str, Any], view: View | None) -> _Mark:
        start, end = self._offset(span, "start"), self._offset(span, "end")
        if start >= end:
            raise self.refuse(f"the span from {start} to {end} is empty. Its end is exclusive.")
        home = self._home(view)
        key = str(span.get("field") or span.get("target_field") or home)
        step = _NO_STEP if span.get("step") is None else self._offset(span, "step")
        if view is not None:
            text = self._text_at(view, key, step)
            if end > len(text):
                raise self.refuse(f"a span ends at {end}, but {key!r} has only {len(text)} characters there.")
            if span.get("text") is not None and text[start:end] != span["text"]:
                raise self.refuse(
                    f"characters {start} to {end} of {key!r} are {quote(text[start:end])}, "
                    f"not {quote(span['text'])}. Offsets count code points of the stored text, from 0."
                )
        return _Mark("" if key == home else key, step, start, end, self.clean_label(span.get("label")))

    def _offset(self, span: Mapping[str, Any], key: str) -> int:
        value = span.get(key)
        if not isinstance(value, str | int | float) or not _OFFSET.fullmatch(spell(value).strip()):
            raise self.refuse(f"a span's {key} should be a whole number from 0, not {quote(value)}.")
        return int(spell(value))

    def _home(self, view: View | None) -> str:
        return self.target_field or (view.main_key if view else "")

    def _text_at(self, view: View, key: str, step: int) -> str:
        field = view.field(key)
        if field is None:
            shown = ", ".join(each.key for each in view.fields) or "none"
            raise self.refuse(f"a span lies in {key!r}, which is not among the displayed fields ({shown}).")
        if not field.is_trace and step != _NO_STEP:
            raise self.refuse(f"{key!r} is not a trace, so a span in it has no step.")
        if field.is_trace and not 0 <= step < len(field.steps):
            raise self.refuse(
                f"{key!r} is a trace, so a span in it needs a step from 0 to {len(field.steps) - 1}."
            )
        return field.steps[max(step, 0)].text

    def quoted(self, span: Mapping[str, Any], view: View) -> str:
        """The text that a clean span covers."""
        mark = _Mark.of(span)
        return self._text_at(view, mark.field or self._home(view), mark.step)[mark.start : mark.end]

    def gold(self, values: Sequence[Any]) -> list[dict[str, Any]] | None:
        """The findings that most people marked. One that splits them evenly is a tie."""
        if len(values) == 1:
            return list(values[0])
        findings = _findings(values)
        if not values or any(2 * count == len(values) for _, count in findings):
            return None
        return [mark.as_json() for mark, count in findings if 2 * count > len(values)]

    def vote(self, samples: Sequence[Any]) -> tuple[list[dict[str, Any]] | None, float]:
        """The findings in at least half of the answers. Confidence is their mean share of all k samples."""
        answers = [sample for sample in samples if sample is not None]
        if not answers:
            return None, 0.0
        kept = self.findings(answers)
        agreeing = [count for _, count in kept] or [sum(not answer for answer in answers)]
        return [span for span, _ in kept], fmean(agreeing) / len(samples)

    def findings(self, answers: Sequence[Any]) -> list[tuple[dict[str, Any], int]]:
        """The spans of `vote`, each with the number of answers that hold it."""
        return [(mark.as_json(), count) for mark, count in _findings(answers) if 2 * count >= len(answers)]

    def describe(self, value: Any) -> str:
        if not isinstance(value, list):
            return super().describe(value)
        return "; ".join(f"{span['label']} [{span['start']}, {span['end']})" for span in value) or "No spans"

    def describe_in(self, value: Any, view: View) -> str:
        def passage(span: Mapping[str, Any]) -> str:
            text = self._text_at(view, span.get("field") or self._home(view), span.get("step", _NO_STEP))
            return f"{span['label']}: “{text[span['start'] : span['end']]}”"

        try:
            return "; ".join(map(passage, value)) or self.describe(value)
        except Refused:  # The display has changed since.
            return self.describe(value)

    def judge_schema(self, *, reverse: bool = False) -> dict[str, Any]:
        labels = [option.name for option in self.offered(reverse)]
        properties = {"text": {"type": "string"}, "label": {"type": "string", "enum": labels}}
        span = {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }
        return {"type": "array", "items": span}

    def judge_instructions(self, *, reverse: bool = False) -> str:
        return (
            'List each passage that one of the labels applies to, as {"text": ..., "label": ...}. '
            "Copy its text exactly from the item, with enough words to tell it from other passages. "
            f"Give an empty list if there is none. The labels are:\n{self.list_labels(reverse)}"
        )

    def read_judged(self, value: Any, view: View | None = None) -> list[dict[str, Any]] | None:
        """Models cannot count characters, so they quote, and the quotes are looked up.

        One not found abstains.
        """
        if not isinstance(value, list) or len(value) > MAX_SPANS:
            return None
        spans: list[Any] = []
        try:
            for span in value:
                quoted = view is not None and isinstance(span, Mapping) and isinstance(span.get("text"), str)
                spans.append(self._locate(span, view, spans) if view and quoted else span)
            return self.clean(spans, view)
        except Refused:
            return None

    def _locate(self, span: Mapping[str, Any], view: View, taken: list[Any]) -> dict[str, Any]:
        words = span["text"].split()
        label = self.clean_label(span.get("label"))
        first = None
        for pattern in (
            (re.escape(span["text"].strip()), "(?i)" + r"\s+".join(map(re.escape, words))) if words else ()
        ):
            for place, text in self._places(view):
                for match in re.finditer(pattern, text):
                    found = {**place, "start": match.start(), "end": match.end(), "label": label}
                    # The same quote again means its next occurrence.
                    if found not in taken:
                        return found
                    first = first or found
        if first is None:
            raise self.refuse(f"{quote(span['text'])} is not in the item.")
        return first

    def _places(self, view: View) -> Iterator[tuple[dict[str, Any], str]]:
        home = self._home(view)
        for field in sorted(view.fields, key=lambda field: field.key != home):
            for index, step in enumerate(field.steps):
                yield {"field": field.key, "step": index if field.is_trace else None}, step.text


def _findings(answers: Sequence[Any]) -> list[tuple[_Mark, int]]:
    """Group the answers' spans into findings, each with its commonest offsets and its count of answers."""
    groups: list[dict[int, _Mark]] = []
    for source, answer in enumerate(answers):
        for mark in map(_Mark.of, answer):
            overlaps = [
                (mark.overlap(next(iter(group.values()))), group) for group in groups if source not in group
            ]
            overlap, group = max(overlaps, key=lambda pair: pair[0], default=(0.0, {}))
            if overlap >= _SAME_FINDING:
                group[source] = mark
            else:
                groups.append({source: mark})
    return sorted((Counter(group.values()).most_common(1)[0][0], len(group)) for group in groups)
