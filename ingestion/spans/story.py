"""Tells a tree of spans as one conversation.

Every model call repeats the conversation so far, and a tool call is seen up to three times: asked for by the
model, run as a span, and quoted in the next prompt. Each is told once.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from annotation.traces import Kind, Step, as_text
from ingestion.spans.chat import arguments_of, chat_steps, plain_text, result_of, steps_of
from ingestion.spans.span import Span, SpanKind, parsed

_PARALLEL_CALLS = 50
_ROLES = {Kind.SYSTEM: "system", Kind.USER: "user", Kind.RESULT: "tool", Kind.ERROR: "error"}


class Story:
    def __init__(self, spans: Sequence[Span], root: Span) -> None:
        """`spans` are in order of their start."""
        self.steps: list[Step] = []
        self.request = _last_said(root.input, Kind.USER) if root.kind is not SpanKind.TOOL else ""
        # Steps before this index are earlier turns of the conversation, quoted in the first prompt.
        self.own_from = 0
        self._root = root
        self._told: Counter[Hashable] = Counter()
        self._calls: dict[str, Step] = {}
        self._unanswered: defaultdict[str, deque[Step]] = defaultdict(deque)
        self._answered: set[str] = set()
        self._errors: set[str] = set()
        self._prompted = False
        self._tell_tree(spans)
        self.answer = _last_said(root.output, Kind.ASSISTANT) or self._last(Kind.ASSISTANT)
        self._frame()

    def _tell_tree(self, spans: Sequence[Span]) -> None:
        children: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans:
            children[span.parent_id].append(span)
        known = {span.id for span in spans}
        entered: set[str] = set()
        # The second pass finds spans whose parents form a loop. A stack, since trees can be very deep.
        for top in [*(span for span in spans if span.parent_id not in known), *spans]:
            stack: list[tuple[Span, bool, Iterator[None] | None]] = [(top, False, None)]
            while stack:
                span, hidden, telling = stack.pop()
                if telling:
                    next(telling, None)
                elif span.id not in entered:
                    entered.add(span.id)
                    hidden = hidden or span.kind is SpanKind.EVALUATION
                    if not hidden:
                        telling = self._tell(span, children[span.id])
                        next(telling)
                        stack.append((span, hidden, telling))
                    stack += [(child, hidden, None) for child in reversed(children[span.id])]

    def _tell(self, span: Span, children: list[Span]) -> Iterator[None]:
        """Tells how a span began, yields for its children, then tells how it ended."""
        # One that only repeats the root, or the root itself, is told as the request and the answer.
        has_content = (span.input, span.output) not in ((None, None), (self._root.input, self._root.output))
        lone_step = span.kind is SpanKind.STEP and not children and has_content
        if span.kind is SpanKind.MODEL:
            self._prompt(span)
            before = len(self.steps)
            yield
            self._reply(span, wraps_another=len(self.steps) > before)
        elif span.kind is SpanKind.TOOL or (lone_step and not chat_steps([span.input, span.output])):
            call = self._call(span)
            yield
            self._result(span, call)
        else:
            yield
            if lone_step:
                self._add_new(chat_steps(span.input))
                self._add_new(chat_steps(span.output))
        # An exception marks every span that it passes through on its way up.
        if span.error and span.error not in self._errors:
            self._errors.add(span.error)
            self._add(Step(Kind.ERROR, span.error, span.name, failed=True))

    def _prompt(self, span: Span) -> None:
        self._add_new(steps_of(span.input, Kind.USER))
        if not self._prompted:
            self._prompted = True
            self.request = self.request or self._last(Kind.USER)
            asked = [index for index, step in enumerate(self.steps) if step.kind is Kind.USER]
            self.own_from = asked[-1] if asked else 0

    def _reply(self, span: Span, *, wraps_another: bool) -> None:
        reply = steps_of(span.output, Kind.ASSISTANT)
        if reply:
            reply[-1].seconds = span.seconds
        if wraps_another:
            self._add_new(reply)
            return
        for step in reply:
            self._add(step)
        if not reply and not span.error:
            note = f"Called {span.model or 'a model'}. Its reply was not recorded."
            self._add(Step(Kind.SYSTEM, note, span.name, seconds=span.seconds))

    def _call(self, span: Span) -> Step:
        call_id = span.call_id or result_of(span.output).call_id
        if call := self._calls.get(call_id):
            return call
        arguments = as_text(arguments_of(span.input))
        waiting = self._unanswered[span.name]
        while waiting and waiting[0].call_id in self._answered:
            waiting.popleft()
        # Parallel calls of one tool can run in any order.
        open_calls = [call for call in islice(waiting, _PARALLEL_CALLS) if call.call_id not in self._answered]
        if open_calls:
            wanted = _canonical(arguments)
            return next((call for call in open_calls if _canonical(call.text) == wanted), open_calls[0])
        self._add(call := Step(Kind.CALL, arguments, span.name, call_id))
        return call

    def _result(self, span: Span, call: Step) -> None:
        if span.output is None and not span.error:
            # Not recorded here, but the next prompt may quote it.
            call.seconds = span.seconds
            if call in (waiting := self._unanswered[call.name]):
                waiting.remove(call)
            return
        result = result_of(span.output)
        result.name, result.call_id, result.seconds = call.name, call.call_id, span.seconds
        if span.error:
            self._errors.add(span.error)
            result.failed = True
            if span.error not in result.text:
                result.text = f"{result.text}\n\n{span.error}".lstrip()
        self._add(result)

    def _add_new(self, steps: list[Step]) -> None:
        """Add those that have not been told as often as they occur here."""
        here: Counter[Hashable] = Counter()
        for step in steps:
            if step.call_id in (self._calls if step.kind is Kind.CALL else self._answered):
                here[_identity(step)] += 1
                continue
            here[identity := _identity(step)] += 1
            if here[identity] > self._told[identity]:
                self._add(step)

    def _add(self, step: Step) -> None:
        self._told[_identity(step)] += 1
        if step.kind is Kind.CALL:
            step.call_id = step.call_id or f"call_{len(self.steps) + 1}"
            self._calls[step.call_id] = step
            # Some servers number their calls from one in each reply.
            self._answered.discard(step.call_id)
            self._unanswered[step.name].append(step)
        elif step.kind is Kind.RESULT and step.call_id:
            self._answered.add(step.call_id)
        self.steps.append(step)

    def _frame(self) -> None:
        """Open with the request and close with the answer, where no model call quoted them."""
        if not any(step.kind is Kind.USER for step in self.steps) and self._root.kind is not SpanKind.TOOL:
            opening = steps_of(self._root.input, Kind.USER)
            self.steps[:0] = opening
            self.own_from = max(len(opening) - 1, 0)
        said = {_canonical(self._last(Kind.ASSISTANT)), _canonical(self._last(Kind.RESULT))}
        if self.answer and _canonical(self.answer) not in said:
            self.steps.append(Step(Kind.ASSISTANT, self.answer))
        if not self.steps:
            self.steps.append(Step(Kind.SYSTEM, "No input or output was recorded.", self._root.name))

    def _last(self, kind: Kind) -> str:
        return next((step.text for step in reversed(self.steps) if step.kind is kind), "")

    def messages(self) -> list[dict[str, Any]]:
        """OpenAI's chat format, with `reasoning`, `is_error`, `duration_ms` and the role `error` added."""
        messages: list[dict[str, Any]] = []
        previous = None
        for step in self.steps:
            continues = (step.kind is Kind.ASSISTANT and previous is Kind.THOUGHT) or (
                step.kind is Kind.CALL and previous in (Kind.THOUGHT, Kind.ASSISTANT, Kind.CALL)
            )
            if not continues:
                other = step.name or "Other" if step.kind is Kind.OTHER else "assistant"
                messages.append({"role": _ROLES.get(step.kind, other), "content": None})
            _write(step, messages[-1])
            previous = step.kind
        return messages


def _write(step: Step, message: dict[str, Any]) -> None:
    if step.kind is Kind.CALL:
        function = {"name": step.name, "arguments": step.text}
        message.setdefault("tool_calls", []).append(
            {"id": step.call_id, "type": "function", "function": function}
        )
    elif step.kind is Kind.THOUGHT:
        message["reasoning"] = step.text
    else:
        message["content"] = step.text
        if step.name:
            message["name"] = step.name
        if step.call_id:
            message["tool_call_id"] = step.call_id
    if step.failed:
        message["is_error"] = True
    if step.seconds is not None:
        message["duration_ms"] = round(step.seconds * 1000)


def _last_said(value: Any, speaker: Kind) -> str:
    if steps := chat_steps(value):
        return next((step.text for step in reversed(steps) if step.kind is speaker), "")
    return plain_text(value)


def _identity(step: Step) -> Hashable:
    return step.kind, step.name if step.kind is Kind.CALL else "", _canonical(step.text)


def _canonical(text: str) -> Hashable:
    """The same for one JSON value however it was laid out."""
    value = parsed(text)
    return value.strip() if isinstance(value, str) else msgspec.json.encode(value, order="sorted")
