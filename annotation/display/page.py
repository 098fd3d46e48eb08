"""A view as HTML. It is built from strings, not templates, because a trace can have thousands of steps."""

from collections import defaultdict
from collections.abc import Sequence

from django.utils.safestring import SafeString, mark_safe

from annotation.display import markup
from annotation.display.markup import escape
from annotation.display.settings import DisplayType
from annotation.display.view import Field, View
from annotation.traces import Kind, Step

# How many characters of one view are formatted. The rest are plain text, so any trace opens quickly.
_MARKDOWN_BUDGET = 40_000
_JSON_BUDGET = 100_000
# Browsers lay out a heavier trace only as it is scrolled to. A step costs as much as this many characters.
_HEAVY_TRACE = 80_000
_STEP_WEIGHT = 500
_CHARACTERS_PER_LINE = 90
_SUMMARY_LINES = 7
_ANSWER_LINES = 11
_LONGEST_ENDING = 240
_SYSTEM_LINES = 3
# A shorter exchange is in view whole, so its ends need no repeating above it.
_LONG_TRACE = 4
_SHOW_ALL = '<button type="button" class="tv-more" data-trace="more" aria-expanded="false">Show all</button>'
# What the agent was told belongs to neither pane.
_PROMPTS = (Kind.SYSTEM, Kind.USER)
_TOOL_STEPS = (Kind.CALL, Kind.RESULT)


def render_view(view: View, *, selectable: bool = False) -> SafeString:
    """The page must include `trace/assets.html`.

    Selectable text is verbatim, so that spans can be marked on it.
    """
    if not view.fields:
        return mark_safe(
            '<div class="tv"><p class="tv-nothing">This item has none of the displayed fields. '
            "A manager can choose them with <code>instance_display</code>.</p></div>"
        )
    writer = _Writer(view, selectable)
    rows: list[list[str]] = []
    for field in view.fields:
        if not field.beside_previous or not rows:
            rows.append([])
        rows[-1].append(writer.trace(field) if field.is_trace else writer.plain(field))
    body = "".join(
        row[0] if len(row) == 1 else f'<div class="tv-beside">{"".join(row)}</div>' for row in rows
    )
    return mark_safe(f'<trace-view class="tv" data-main="{escape(view.main_key)}">{body}</trace-view>')


class _Writer:
    def __init__(self, view: View, selectable: bool) -> None:
        self.view = view
        self.selectable = selectable
        self.markdown_left = _MARKDOWN_BUDGET
        self.json_left = _JSON_BUDGET
        self.has_trace = any(field.is_trace for field in view.fields)

    def plain(self, field: Field) -> str:
        # Above a trace, a long text would push the final answer out of sight.
        body = self.body(field, 0, _SUMMARY_LINES if self.has_trace else None)
        return f'<section class="tv-field tv-card">{_label(field.label)}{body}</section>'

    def trace(self, field: Field) -> str:
        options = field.options
        numbered = (
            options.show_turn_numbers if field.type is DisplayType.DIALOGUE else options.show_step_numbers
        )
        heavy = sum(len(step.text) + _STEP_WEIGHT for step in field.steps) > _HEAVY_TRACE
        flags = {
            "tv-panes": field.type is DisplayType.EVAL_TRACE,
            "tv-numbered": numbered,
            "tv-compact": options.compact,
            "tv-linked": options.link_steps,
            "tv-shaded": options.alternating_shading,
            "tv-heavy": heavy,
        }
        classes = " ".join(name for name, on in flags.items() if on)
        # The task and the answer come first, so they are the first to be formatted.
        ends = self.task(field) + self.answer(field)
        return (
            f'<section class="tv-field tv-trace tv-lazy {classes}" data-display="{field.type}">{ends}'
            f'{self.toolbar(field)}<div class="tv-steps">{self.turns(field)}</div></section>'
        )

    def task(self, field: Field) -> str:
        if field is not self.view.fields[0] or len(field.steps) <= _LONG_TRACE or field.request is None:
            return ""
        body = self.body(field, field.request, _SUMMARY_LINES)
        return f'<div class="tv-card tv-task">{_label("Task")}{body}</div>'

    def answer(self, field: Field) -> str:
        label = _label(field.options.pane_labels[2])
        if field.answer is None:
            return f'<div class="tv-card tv-answer tv-repeat">{label}<p class="tv-nothing">None</p></div>'
        step = field.steps[field.answer]
        in_view = len(field.steps) <= _LONG_TRACE or any(
            other.steps[0].text == step.text for other in self.view.fields if not other.is_trace
        )
        ending = _ending(step, field.options.markdown and not self.selectable)
        later = field.steps[field.answer + 1 :]
        note = ""
        if step.kind is Kind.CALL:
            note = f"The agent's last act was a call to <code>{escape(step.name or 'a tool')}</code>."
        elif any(each.failed for each in later):
            note = "An error came after this message."
        elif calls := [each.name or "a tool" for each in later if each.kind is Kind.CALL]:
            note = f"After this message the agent went on to call <code>{escape(calls[-1])}</code>."
        return (
            f'<div class="tv-card tv-answer{" tv-repeat" * in_view}" data-shows="{field.answer}">{label}'
            f"{self.body(field, field.answer, _ANSWER_LINES)}{ending}"
            f"{note and f'<p class=tv-note>{note}</p>'}</div>"
        )

    def toolbar(self, field: Field) -> str:
        calls = sum(step.kind is Kind.CALL for step in field.steps)
        errors = sum(step.failed for step in field.steps)
        counts = _count(len(field.steps), "step") + (f" · {_count(calls, 'tool call')}" if calls else "")
        buttons = [
            _button("next-error", _count(errors, "error"), "e") if errors else "",
            _button("expand", "Expand all", "x"),
            _button("layout", "Timeline" if field.type is DisplayType.EVAL_TRACE else "Panes", "t")
            if calls or field.type is DisplayType.EVAL_TRACE
            else "",
        ]
        return f'<div class="tv-toolbar">{_label(field.label)}<span>{counts}</span>{"".join(buttons)}</div>'

    def turns(self, field: Field) -> str:
        """Rows of what was said or thought, each beside the calls that followed and their results."""
        results: defaultdict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(field.steps):
            if step.call is not None:
                results[step.call].append(index)
        labels = "".join(map(_label, field.options.pane_labels[:2]))
        heading = f'<div class="tv-turn tv-pane-labels">{labels}</div>'
        rows = []
        for said, calls in _turns(field.steps):
            if said and field.steps[said[0]].kind in _PROMPTS:
                rows.append(
                    f'<div class="tv-turn"><div class="tv-prompt">{self.cards(field, said)}</div></div>'
                )
                continue
            pairs = (self.cards(field, [call, *results[call]]) for call in calls)
            done = "".join(f'<div class="tv-pair">{pair}</div>' for pair in pairs)
            rows.append(
                f'{heading}<div class="tv-turn"><div>{self.cards(field, said)}</div><div>{done}</div></div>'
            )
            heading = ""
        return "".join(rows)

    def cards(self, field: Field, indexes: Sequence[int]) -> str:
        return "".join(self.step(field, index) for index in indexes)

    def step(self, field: Field, index: int) -> str:
        step, options = field.steps[index], field.options
        lines = _SYSTEM_LINES if step.kind is Kind.SYSTEM else options.max_output_lines
        if step.kind in _TOOL_STEPS:
            role = "Call" if step.kind is Kind.CALL else "Result"
            heading = role + (f" <code>{escape(step.name)}</code>" if step.name else "")
        else:
            heading = f"<bdi>{escape(step.heading)}</bdi>"
        classes = f"tv-step tv-{step.kind}{' tv-failed' * step.failed}{' tv-final' * (index == field.answer)}"
        failed = '<em class="tv-flag">Failed</em>' if step.failed and step.kind is not Kind.ERROR else ""
        return (
            f'<div class="{classes}" data-index="{index}"><div class="tv-head">'
            f'<span class="tv-number">{index + 1}</span>{heading}{failed}{_duration(step)}</div>'
            f"{self.body(field, index, lines if options.collapse_long_outputs else None)}</div>"
        )

    def body(self, field: Field, index: int, lines: int | None) -> str:
        step = field.steps[index]
        if not step.text:
            return "" if step.kind is Kind.CALL else '<p class="tv-nothing">Empty</p>'
        style, content = self.content(field, step)
        place = ""
        if self.selectable:
            place = f' data-field="{escape(field.key)}"' + (f' data-step="{index}"' if field.is_trace else "")
        direction = "ltr" if style == "tv-json" else "auto"
        text = f'<div class="tv-text {style}" dir="{direction}"{place}>{content}</div>'
        rows = content.count("<div>") + content.count("<summary>") + content.count("\n")
        if lines is None or rows + len(step.text) // (_CHARACTERS_PER_LINE // 3) <= lines:
            return text
        # Whether it overflows depends on the window, so the script decides whether the button shows.
        return f'<div class="tv-clamp" style="--lines:{lines}">{text}</div>{_SHOW_ALL}'

    def content(self, field: Field, step: Step) -> tuple[str, str]:
        text = step.text
        is_code = step.kind in (*_TOOL_STEPS, Kind.ERROR) or field.type is DisplayType.CODE
        if not self.selectable and field.type is not DisplayType.CODE:
            if markup.looks_structured(text):
                if len(text) <= self.json_left and (tree := markup.json_tree(text)) is not None:
                    self.json_left -= len(text)
                    return "tv-json", tree
                if (indented := markup.indented_json(text)) is not None:
                    return "tv-code", markup.verbatim(indented)
            if (
                not is_code
                and field.options.markdown
                and len(text) <= self.markdown_left
                and markup.has_markdown(text)
            ):
                self.markdown_left -= len(text)
                return "tv-markdown", markup.markdown(text)
        return "tv-code" if is_code else "tv-plain", markup.verbatim(text)


def _turns(steps: Sequence[Step]) -> list[tuple[list[int], list[int]]]:
    """The indexes of what was thought and said in each turn, and of its calls."""
    turns: list[tuple[list[int], list[int]]] = []
    for index, step in enumerate(steps):
        if step.call is not None:
            continue
        before = steps[index - 1].kind if index else None
        if step.kind is Kind.CALL:
            goes_on = before is not None and before not in _PROMPTS
        else:
            goes_on = before is Kind.THOUGHT and step.kind not in _PROMPTS
        if not goes_on:
            turns.append(([], []))
        said, calls = turns[-1]
        (calls if step.kind is Kind.CALL else said).append(index)
    return turns


def _ending(step: Step, as_markdown: bool) -> str:
    """A long answer often comes to its point last, so its end stays in view while it is folded."""
    text = step.text.rstrip()
    last = text[-_LONGEST_ENDING:].rpartition("\n\n")[2]
    if step.kind is Kind.CALL or last == text:
        return ""
    line = f"… {' '.join(last.split())}"
    return f'<div class="tv-ending" dir="auto">{markup.markdown(line) if as_markdown else escape(line)}</div>'


def _label(text: str) -> str:
    return f'<h2 class="tv-label">{escape(text)}</h2>'


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _button(action: str, label: str, key: str) -> str:
    return (
        f'<button type="button" data-trace="{action}" data-command="{key}">{label} <kbd>{key}</kbd></button>'
    )


def _duration(step: Step) -> str:
    if step.seconds is None:
        return ""
    spelled = f"{step.seconds * 1000:.0f} ms" if step.seconds < 1 else f"{step.seconds:.1f} s"
    return f'<span class="tv-time">{spelled}</span>'
