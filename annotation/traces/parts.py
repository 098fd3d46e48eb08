"""Message content, which every provider lets be a string or a list of typed parts."""

from collections.abc import Mapping
from typing import Any

from annotation.traces.steps import as_text, first_of

_TEXT = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_MEDIA = {"image", "image_url", "input_image", "input_audio", "audio", "file", "input_file", "document"}
_LONGEST_REFERENCE = 2000


def part_text(part: Any) -> str | None:
    """What a part says, or None when it is neither text nor an attachment."""
    if isinstance(part, str):
        return part
    if not isinstance(part, Mapping):
        return None
    kind = as_text(part.get("type"))
    if kind in _TEXT or part.keys() == {"text"}:
        return as_text(first_of(part, ("text", "refusal", "content")))
    if kind in _MEDIA:
        return f"[{kind}] {as_text(_without_bytes({key: part[key] for key in part if key != 'type'}))}"
    return None


def text_of(content: Any) -> str:
    if isinstance(content, list) and any(isinstance(part, Mapping) for part in content):
        texts = [part_text(part) for part in content]
        if any(text is not None for text in texts):
            return "\n\n".join(
                as_text(part) if text is None else text for part, text in zip(content, texts, strict=True)
            )
    return as_text(content)


def _without_bytes(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_bytes(child) for key, child in value.items()}
    if isinstance(value, str) and len(value) > _LONGEST_REFERENCE and " " not in value:
        return f"{value[:30]}… ({len(value):,} characters of encoded data)"
    return value
