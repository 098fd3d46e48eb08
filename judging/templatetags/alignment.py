from typing import Any

from django import template

from annotation.schemes import Scheme
from ui.formats import number

register = template.Library()

SMALLEST_P = 0.001


@register.filter
def label_in(value: Any, scheme: Scheme) -> str:
    return scheme.describe(value)


@register.filter
def points(share: float | None) -> str:
    """A difference between two shares, as in "+12"."""
    return f"{'+' if share and share >= 0.005 else ''}{number(None if share is None else 100 * share, 0)}"


@register.filter
def p_value(p: float) -> str:
    return f"p < {SMALLEST_P}" if p < SMALLEST_P else f"p = {number(p, 3)}"
