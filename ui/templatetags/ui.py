"""`{% load ui %}`: formats as filters, and the components that need more than an include."""

import re
from collections.abc import Sequence
from decimal import Decimal
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join

from ui import charts, formats

register = template.Library()

TONES = {"success": "as-good", "warning": "as-warn", "error": "as-bad", "info": "as-accent"}
# Comparing words takes quadratic time at worst, so longer texts are compared by line.
MOST_CHARACTERS_COMPARED_BY_WORD = 20_000

for name, write in formats.FORMATS.items():
    register.filter(name, write)
register.filter(formats.ago)
register.filter(formats.interval)
register.filter(formats.with_interval)
for chart in (charts.points_chart, charts.line_chart, charts.bar_chart, charts.reliability_chart):
    register.simple_tag(chart)


@register.filter
def tone(level: str) -> str:
    return TONES.get(level, "")


@register.simple_tag
@lru_cache(maxsize=256)
def icon(name: str) -> str:
    """A Material Symbol, hidden from screen readers: put words or an aria-label beside it."""
    return format_html('<span class="as-icon" aria-hidden="true">{}</span>', name)


@register.inclusion_tag("components/figure.html")
def figure(
    label: str, estimate: Any, kind: str = "number", *, note: str = "", href: str = "", tone: str = ""
) -> dict[str, Any]:
    """A stat tile for a plain number, or for anything with `value`, `low`, `high` and `reason`."""
    value = estimate if isinstance(estimate, int | float | Decimal) else formats.part(estimate, "value")
    detail = formats.part(estimate, "reason") if value is None else formats.interval(estimate, kind)
    range_only = value is None and formats.interval(estimate, kind)
    notes = [text for text in (detail, "" if range_only else note) if text]
    shown = range_only or formats.FORMATS[kind](value)
    return {"label": label, "value": shown, "notes": notes, "href": href, "tone": tone}


@register.inclusion_tag("components/confusion_matrix.html")
def confusion_matrix(
    labels: Sequence[Any],
    counts: Sequence[Sequence[int]],
    links: Sequence[Sequence[str]] | None = None,
    *,
    rows_title: str = "People",
    columns_title: str = "Judge",
) -> dict[str, Any]:
    """Cells are shaded by their share of the row, so that a rare label's errors show."""
    rows = []
    for row, label in enumerate(labels):
        total = sum(counts[row])
        cells = [
            {
                "column": labels[column],
                "count": count,
                "share": count / total if total else 0,
                "agrees": row == column,
                "href": links[row][column] if links and count else "",
            }
            for column, count in enumerate(counts[row])
        ]
        rows.append((label, cells))
    return {"labels": labels, "rows": rows, "rows_title": rows_title, "columns_title": columns_title}


@register.simple_tag
def diff(before: str, after: str) -> str:
    """The second text, with what was removed struck out and what was added underlined."""
    by_word = len(before) + len(after) <= MOST_CHARACTERS_COMPARED_BY_WORD
    old, new = (re.findall(r"\S+\s*|\s+" if by_word else r".*\n|.+", text) for text in (before, after))
    pieces = []
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        # Besides equal stretches, this keeps a last word that has only gained or lost what follows it.
        kept = removed if added.startswith(removed) else added if removed.startswith(added) else ""
        pieces += [("span", kept), ("del", removed[len(kept) :]), ("ins", added[len(kept) :])]
    marked = format_html_join("", "<{0}>{1}</{0}>", (piece for piece in pieces if piece[1]))
    return format_html('<div class="as-diff">{}</div>', marked)
