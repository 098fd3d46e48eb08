"""The span that OTLP spans, LangSmith runs and Langfuse observations all become."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import msgspec

from ingestion.decoding import decode_json
from tenancy.errors import Refused


class SpanKind(StrEnum):
    MODEL = "model"
    TOOL = "tool"
    # An agent, a chain or any other piece of the application's own work.
    STEP = "step"
    # Embeddings, prompt templates and parsers, which tell a reviewer nothing unless they fail.
    PLUMBING = "plumbing"
    # Someone's opinion of the trace. Reviewers and judges must not see it.
    EVALUATION = "evaluation"


_KINDS = {
    **dict.fromkeys(("llm", "generation", "chat", "text_completion", "generate_content"), SpanKind.MODEL),
    **dict.fromkeys(("tool", "execute_tool", "retriever", "retrieval"), SpanKind.TOOL),
    **dict.fromkeys(("embedding", "embeddings", "prompt", "parser"), SpanKind.PLUMBING),
    "evaluator": SpanKind.EVALUATION,
}


class Span(msgspec.Struct, omit_defaults=True):
    id: str
    parent_id: str = ""
    # The sender calls it the top of the trace. It may still have a parent in another service.
    root: bool = False
    name: str = ""
    kind: SpanKind = SpanKind.STEP
    start: datetime | None = None
    end: datetime | None = None
    input: Any = None
    output: Any = None
    # Empty unless the span failed.
    error: str = ""
    # The id of the model's tool call that this span carries out.
    call_id: str = ""
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    # What it says of the whole trace: name, session_id, user_id, tags, environment, metadata and so on.
    trace: dict[str, Any] = {}
    # All else that the sender said.
    attributes: dict[str, Any] = {}

    @property
    def seconds(self) -> float | None:
        return max((self.end - self.start).total_seconds(), 0.0) if self.start and self.end else None


FAILED = "It failed without a message."


def kind_named(name: Any) -> SpanKind:
    return _KINDS.get(str(name).lower(), SpanKind.STEP)


def present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def parsed(value: Any) -> Any:
    """The object, list or string that a text holds as JSON. Anything else stays as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return decode_json(value.encode()).value
        except Refused:
            pass
    return value


def amount(*candidates: Any) -> float:
    """The first that is a count or a cost, written as a number or as text. Else 0."""
    for candidate in candidates:
        try:
            if candidate is not None and 0 < (number := float(candidate)) < 1e15:
                return number
        except (TypeError, ValueError, OverflowError):
            continue
    return 0.0


def moment(value: Any) -> datetime | None:
    """An ISO 8601 time, in UTC when it names no zone, or milliseconds since 1970."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC)
        time = datetime.fromisoformat(value)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
