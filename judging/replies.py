"""Reading a model's reply. What cannot be read for certain is an abstention, never a guess."""

import re
from dataclasses import dataclass
from typing import Any

from annotation.display import View
from annotation.schemes import Scheme
from judging.models import Abstention
from judging.providers.base import Completion
from tenancy.errors import Refused
from tenancy.text import clean_text, load_json

MAX_KEPT_CHARACTERS = 8000
_MAX_THINKING_ENDS = 20
_THINKING_START = re.compile(r"\s*<(think|thinking|thought)>", re.IGNORECASE)
_THINKING_END = re.compile(r"</(?:think|thinking|thought)>", re.IGNORECASE)
_FENCE_OPENING = re.compile(r"```(?:[\w-]*[ \t]*\r?\n|json)?")
_ANSWER_KEYS = ("label", "labels", "spans")
_REASON_KEYS = ("reasoning", "reason", "explanation")


@dataclass(frozen=True, slots=True)
class Reading:
    value: Any = None
    abstention: str = ""
    confidence: float | None = None
    reasoning: str = ""
    raw: str = ""


def content_of(text: str) -> Any:
    """The JSON, or else the text, that is left when thinking and a Markdown fence are dropped."""
    # The reasoning inside an answer may quote the closing tag, so the first cut that leaves JSON is right.
    ends = [found.end() for found in _THINKING_END.finditer(text)]
    cuts = [0, *ends[:_MAX_THINKING_ENDS], *ends[-1:]]
    if _THINKING_START.match(text) and not ends:
        return ""
    for cut in cuts:
        rest = _unfenced(text[cut:].strip())
        try:
            return load_json(rest)
        except Refused:
            continue
    return clean_text(rest)


def _unfenced(text: str) -> str:
    """What is inside the text's one fenced block, if it has one and is not itself JSON."""
    opening = _FENCE_OPENING.search(text)
    closing = text.rfind("```")
    if text.startswith(("{", "[")) or not opening or closing < opening.end():
        return text
    if _THINKING_END.search(text, closing):  # the block is a draft inside the thinking
        return text
    return text[opening.end() : closing].strip()


def read_reply(completion: Completion, scheme: Scheme, view: View | None = None) -> Reading:
    raw = clean_text(completion.text[:MAX_KEPT_CHARACTERS])
    if completion.refused or completion.cut_off:
        return Reading(abstention=Abstention.REFUSED if completion.refused else Abstention.CUT_OFF, raw=raw)
    content = content_of(completion.text)
    fields = {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else None
    answer = content if fields is None else _first(fields, _ANSWER_KEYS)
    value = None if answer is None else scheme.read_judged(answer, view)
    if value is None:
        return Reading(abstention=Abstention.UNREADABLE, raw=raw)
    reasoning = _first(fields or {}, _REASON_KEYS)
    return Reading(
        value,
        confidence=_confidence((fields or {}).get("confidence")),
        reasoning=reasoning[:MAX_KEPT_CHARACTERS] if isinstance(reasoning, str) else "",
    )


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _confidence(stated: Any) -> float | None:
    if isinstance(stated, str) and re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?%?", stated):
        stated = float(stated[:-1]) / 100 if stated.endswith("%") else float(stated)
    if isinstance(stated, bool) or not isinstance(stated, int | float):
        return None
    # Past 10 it can only be a percentage.
    return float(min(1, max(0, stated / 100 if 10 < stated <= 100 else stated)))
