"""The keys of the project file that say what annotators and judges are shown."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from tenancy.blocks import Block


class DisplayType(StrEnum):
    AUTO = "auto"
    TEXT = "text"
    CODE = "code"
    DIALOGUE = "dialogue"
    TIMELINE = "timeline"
    EVAL_TRACE = "eval_trace"
    PAIRWISE = "pairwise"


_ALIASES = {"markdown": "text", "json": "text", "agent_trace": "timeline", "trace": "timeline"}
PANE_LABELS = ("Reasoning", "Function Calls", "Final Answer")


class DisplayOptions(Block):
    pane_labels: tuple[str, str, str] = PANE_LABELS
    show_step_numbers: bool = True
    show_turn_numbers: bool = False
    alternating_shading: bool = True
    collapse_long_outputs: bool = True
    max_output_lines: int = Field(20, ge=1)
    link_steps: bool = True
    compact: bool = False
    speaker_key: str = "speaker"
    text_key: str = "text"
    markdown: bool = True
    # The headings of a pairwise field's sides.
    labels: tuple[str, ...] = ()

    @field_validator("pane_labels", mode="before")
    @classmethod
    def _missing_labels_keep_their_default(cls, labels: Any) -> Any:
        return [*labels, *PANE_LABELS[len(labels) :]] if isinstance(labels, list) else labels


class DisplayField(Block):
    # Spans can be marked on every field.
    harmless_keys = frozenset({"span_target"})

    key: str = Field(min_length=1)
    type: DisplayType = DisplayType.AUTO
    label: str = ""
    display_options: DisplayOptions = DisplayOptions()

    @model_validator(mode="before")
    @classmethod
    def _unknown_type_is_automatic(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"key": data}
        if not isinstance(data, Mapping) or not isinstance(data.get("type"), str):
            return data
        name = data["type"].strip().lower()
        name = _ALIASES.get(name, name)
        if name in list(DisplayType):
            return {**data, "type": name}
        # As an unknown key it earns a warning, and the field is still shown.
        return {**data, "type": DisplayType.AUTO, f"type {name!r}": True}


class Layout(Block):
    harmless_keys = frozenset({"gap"})

    direction: Literal["vertical", "horizontal"] = "vertical"


class InstanceDisplay(Block):
    layout: Layout = Layout()
    # With none, a display is chosen from each item's data.
    fields: tuple[DisplayField, ...] = ()


class ItemProperties(Block):
    harmless_keys = frozenset({"category_key", "kwargs", "image_key"})

    id_key: str = "id"
    text_key: str = "text"


class DisplaySettings(Block):
    item_properties: ItemProperties = ItemProperties()
    instance_display: InstanceDisplay = InstanceDisplay()
    # Names, or dotted paths, that the automatic display never shows.
    hidden_fields: tuple[str, ...] = ()
