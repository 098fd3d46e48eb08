"""Potato counts a span's offsets in the text of its page. Assay counts them in the text that is stored."""

import html
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from annotation.display import View
from annotation.display.view import Field
from ingestion.spans.span import mapping

# The tags that Potato's default display renders. It shows any other as text.
_ELEMENTS = """
    a abbr audio b blockquote br caption cite code dd del details div dl dt em figcaption figure h1 h2 h3 h4
    h5 h6 hr i img ins kbd li mark ol p pre rp rt ruby s samp small source span strong sub summary sup table
    tbody td th thead tr track u ul var video wbr
""".split()  # noqa: SIM905
# What that display leaves out, in its order: controls, repeated spaces, the ends, and script-like words.
_UNSHOWN = (r"[\x00-\x09\x0b-\x1f\x7f]", r"(?<= ) +", r"\A\s+|(?<!\s)\s+\Z")
_BLOCKED = ("javascript:", "vbscript:", "data:", r"expression\s*\(")
_MARKUP = re.compile(r"</?(?P<tag>\w++)[^>]{0,2000}>|&#?\w{1,32};")
# A browser reads CRLF as one character.
_FOLDED = r"\r(?=\n)"


class _Source(NamedTuple):
    """Where one character of Potato's page is in the stored text."""

    step: int | None
    start: int
    end: int


class _Page:
    def __init__(self, text: str, step: int | None = None) -> None:
        self.text = text
        self.sources = [_Source(step, index, index + 1) for index in range(len(text))]

    def without(self, *patterns: str) -> "_Page":
        for pattern in patterns:
            self._replace([(match, "") for match in re.finditer(pattern, self.text, re.IGNORECASE)])
        return self

    def rendered(self) -> "_Page":
        shown = [
            (match, "" if match["tag"] else html.unescape(match[0]))
            for match in _MARKUP.finditer(self.text)
            if not match["tag"] or match["tag"].lower() in _ELEMENTS
        ]
        self._replace([(match, text) for match, text in shown if text != match[0]])
        return self

    def _replace(self, changes: list[tuple[re.Match[str], str]]) -> None:
        parts, sources, done = [], [], 0
        for match, text in changes:
            start, end = match.span()
            whole = self.sources[start]._replace(end=self.sources[end - 1].end)
            parts += [self.text[done:start], text]
            sources += self.sources[done:start] + [whole] * len(text)
            done = end
        self.text, self.sources = "".join(parts) + self.text[done:], sources + self.sources[done:]


class SpanPlacer:
    def __init__(self, config: Mapping[str, Any], data: Mapping[str, Any], view: View) -> None:
        self.config, self.data, self.view = config, data, view
        self._sources: dict[str, list[_Source | None]] = {}

    def place(self, key: str, start: Any, end: Any) -> list[dict[str, Any]]:
        """The span in stored text, a piece for each turn that it touches. Nothing if that cannot be told."""
        if key not in self._sources:
            self._sources[key] = list(self._read(key))
        sources = self._sources[key]
        if not (type(start) is int and type(end) is int and 0 <= start < end <= len(sources)):
            return []
        pieces = (list(run) for _, run in groupby(filter(None, sources[start:end]), lambda each: each.step))
        return [
            {"field": key, "step": run[0].step, "start": run[0].start, "end": run[-1].end} for run in pieces
        ]

    def _read(self, key: str) -> Iterator[_Source | None]:
        """None stands for a character that Potato added."""
        listed = mapping(self.config.get("instance_display")).get("fields") or []
        display: Any = next((each for each in listed if mapping(each).get("key") == key), {})
        options = {**display, **mapping(display.get("display_options"))}
        field, value = self.view.field(key), self.data.get(key)
        match display.get("type", "text") if display else "default", value:
            case _ if field is None or field.is_trace == isinstance(value, str):
                return
            case "default", str(text):
                breaks = ["\n"] if self.config.get("highlight_linebreaks") else []
                yield from _Page(text).without(*_UNSHOWN, *breaks, *_BLOCKED).rendered().sources
            case "text", str(text):
                # It makes a <br> of each line break, and that is no character.
                unshown = "\n" if options.get("preserve_whitespace", True) else _FOLDED
                yield from _Page(text).without(unshown).sources
            case "code", str(text):
                yield from [None, *_Page(text).without(_FOLDED).sources]
            case "dialogue", list(turns) if field:
                yield from _dialogue(turns, options, field)


def _dialogue(turns: list[Any], options: Mapping[str, Any], field: Field) -> Iterator[_Source | None]:
    """Each turn is a line such as `[1] Speaker: text`."""
    step = 0
    for number, turn in enumerate(turns, 1):
        said = turn.get(options.get("text_key", "text"), "") if isinstance(turn, dict) else turn
        speaker, text = mapping(turn).get(options.get("speaker_key", "speaker")), str(said)
        heading = (f"[{number}] " if options.get("show_turn_numbers") else "") + (
            f"{speaker}: " if speaker else ""
        )
        yield from [None] * len(heading)
        # A step may hold only part of its turn, as a call holds its arguments. Some turns make two steps.
        steps = [number - 1] if len(field.steps) == len(turns) else range(step, len(field.steps))
        found = next((index for index in steps if field.steps[index].text in text), None)
        kept = "" if found is None else field.steps[found].text
        shift, step = text.find(kept), step if found is None else found + 1
        for _, start, end in _Page(text).without(_FOLDED).sources:
            yield _Source(found, start - shift, end - shift) if shift <= start < shift + len(kept) else None
        yield None
