"""What annotators and judges get of an item: its displayed fields, as steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from annotation.display import automatic
from annotation.display.settings import DisplayField, DisplayOptions, DisplaySettings, DisplayType
from annotation.traces import Kind, Step, as_text, final_answer, first_request, is_trace, read_trace

MAX_TITLE_LENGTH = 200
_TRACE_TYPES = (DisplayType.DIALOGUE, DisplayType.TIMELINE, DisplayType.EVAL_TRACE)
# Left to the default, pydantic would make a deep copy for each field of each item.
_USUAL = DisplayOptions()


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    label: str
    type: DisplayType
    options: DisplayOptions
    # A field that is not a trace has exactly one.
    steps: list[Step]
    # The index of a trace's final answer.
    answer: int | None = None
    beside_previous: bool = False

    @property
    def is_trace(self) -> bool:
        return self.type in _TRACE_TYPES

    @property
    def request(self) -> int | None:
        """The index of a trace's first user message."""
        return next((index for index, step in enumerate(self.steps) if step.kind is Kind.USER), None)


@dataclass(frozen=True, slots=True)
class View:
    fields: list[Field]
    # The key of the field that a span lies in when it names none.
    main_key: str = ""

    def field(self, key: str) -> Field | None:
        return next((field for field in self.fields if field.key == key), None)


def displayed_data(settings: DisplaySettings, data: Mapping[str, Any]) -> dict[str, Any]:
    """All of a payload that annotators and judges may get."""
    if fields := settings.instance_display.fields:
        return {field.key: value for field in fields if (value := _look_up(data, field.key)) is not None}
    keys = automatic.choose_keys(settings, data)
    return {key: automatic.without_judgements(key, data[key], settings.hidden_fields) for key in keys}


def title_of(settings: DisplaySettings, data: Mapping[str, Any]) -> str:
    keys = [field.key for field in settings.instance_display.fields]
    text_key = settings.item_properties.text_key
    shown = text_key in keys if keys else text_key not in settings.hidden_fields
    title = data.get(text_key) if shown else None
    if not title or not isinstance(title, str):
        values = (_look_up(data, key) for key in keys or automatic.choose_keys(settings, data))
        title = next(
            filter(None, (value if isinstance(value, str) else first_request(value) for value in values)), ""
        )
    line = " ".join(title[: 2 * MAX_TITLE_LENGTH].split())
    return line if len(line) <= MAX_TITLE_LENGTH else f"{line[: MAX_TITLE_LENGTH - 1]}…"


def build_view(settings: DisplaySettings, data: Mapping[str, Any]) -> View:
    shown = displayed_data(settings, data)
    display = settings.instance_display
    if display.fields:
        specs = [spec for spec in display.fields if spec.key in shown]
        beside = [index > 0 and display.layout.direction == "horizontal" for index in range(len(specs))]
    else:
        texts = [as_text(value) if isinstance(value, str) else None for value in shown.values()]
        # Importers often copy the input into `text`. A pair of equal responses is still a pair.
        pairs = list(automatic.beside_previous(list(shown)))
        kept = [
            (key, paired)
            for index, (key, paired) in enumerate(zip(shown, pairs, strict=True))
            if index == 0
            or texts[index] is None
            or texts[index] != texts[0]
            or key.lower() not in automatic.TASKS
        ]
        labels = {"text": "Task"} if len(kept) > 1 else {}
        specs = [
            DisplayField.model_construct(key=key, label=labels.get(key, ""), display_options=_USUAL)
            for key, _ in kept
        ]
        beside = [paired for _, paired in kept]
    fields = [
        field
        for spec, flag in zip(specs, beside, strict=True)
        for field in _read_field(spec, shown[spec.key], flag)
    ]
    plain = [field.key for field in fields if not field.is_trace] or [field.key for field in fields] or [""]
    text_key = settings.item_properties.text_key
    return View(fields, text_key if text_key in plain else plain[0])


def _read_field(spec: DisplayField, value: Any, beside: bool) -> Iterator[Field]:
    label, options, kind = spec.label or _label(spec.key), spec.display_options, spec.type
    if kind is DisplayType.PAIRWISE and isinstance(value, list | Mapping):
        sides = value.items() if isinstance(value, Mapping) else enumerate(value)
        for index, (name, side) in enumerate(sides):
            default = _label(name) if isinstance(name, str) else f"{label} {chr(ord('A') + index % 26)}"
            heading = options.labels[index] if index < len(options.labels) else default
            part = DisplayField.model_construct(
                key=f"{spec.key}.{name}", label=heading, display_options=options
            )
            yield from _read_field(part, side, index > 0)
        return
    if (options.speaker_key, options.text_key) != ("speaker", "text") and isinstance(value, list):
        names = {options.speaker_key: "speaker", options.text_key: "text"}
        value = [
            {names.get(k, k): v for k, v in turn.items()} if isinstance(turn, Mapping) else turn
            for turn in value
        ]
    if kind not in _TRACE_TYPES and kind is not DisplayType.CODE:
        listed = spec.key in automatic.TRACES and isinstance(value, list)
        kind = DisplayType.TIMELINE if listed or is_trace(value) else DisplayType.TEXT
    if kind not in _TRACE_TYPES:
        yield Field(spec.key, label, kind, options, [Step(Kind.OTHER, as_text(value))], None, beside)
        return
    if kind is DisplayType.DIALOGUE and isinstance(value, str | list):
        turns = [value] if isinstance(value, str) else value
        value = [{"role": "Message", "content": turn} if isinstance(turn, str) else turn for turn in turns]
    steps = read_trace(value)
    yield Field(spec.key, label, kind, options, steps, final_answer(steps), beside)


def _look_up(data: Mapping[str, Any], key: str) -> Any:
    if key in data:
        return data[key]
    value: Any = data
    for part in key.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _label(key: str) -> str:
    words = [word.upper() if len(word) == 1 else word for word in key.replace("_", " ").split()]
    label = " ".join(words)
    return label[:1].upper() + label[1:]
