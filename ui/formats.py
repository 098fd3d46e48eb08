"""How figures are written. Each function gives a dash for an undefined value."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

UNDEFINED = "–"

Number = float | Decimal | None


def part(figure: Any, name: str) -> Any:
    """One part of a figure, which may be an object or the dictionary that it is in JSON."""
    return figure.get(name) if isinstance(figure, Mapping) else getattr(figure, name, None)


def _undefined(value: Any) -> bool:
    # A template gives "" for a missing variable, and NaN differs from itself.
    return value is None or value == "" or value != value


def number(value: Number, digits: int = 2) -> str:
    if value is None or _undefined(value):
        return UNDEFINED
    return f"{value:z,.{digits}f}".replace("-", "−")


def count(value: Number) -> str:
    return number(value, 0)


def percent(share: Number, digits: int = 0) -> str:
    """Never rounds to 0% or 100% a share that is not exactly that: both read as a guarantee."""
    if share is None or _undefined(share):
        return UNDEFINED
    value, step = float(share) * 100, 10.0**-digits
    if 0 < value <= step / 2:
        return f"<{number(step, digits)}%"
    if 100 - step / 2 <= value < 100:
        return f">{number(100 - step, digits)}%"
    return f"{number(value, digits)}%"


def money(usd: Number) -> str:
    """Dollars, with more digits for the fractions of a cent that one call costs."""
    if usd is None or _undefined(usd):
        return UNDEFINED
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${number(usd, 4 if 0 < usd < 0.01 else 2)}"


def duration(length: Number | timedelta) -> str:
    """Seconds, or a timedelta, in at most two units."""
    if length is None or _undefined(length):
        return UNDEFINED
    seconds = length.total_seconds() if isinstance(length, timedelta) else float(length)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    whole = round(seconds)
    for size, unit, smaller_size, smaller_unit in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "min"),
        (60, "min", 1, "s"),
    ):
        if whole >= size:
            rest = whole % size // smaller_size
            return f"{whole // size} {unit}" + (f" {rest} {smaller_unit}" if rest else "")
    return f"{whole} s"


def ago(time: datetime | None) -> str:
    if time is None:
        return UNDEFINED
    seconds = (datetime.now(UTC) - time).total_seconds()
    return "just now" if seconds < 10 else f"{' '.join(duration(seconds).split()[:2])} ago"


FORMATS: dict[str, Callable[[Number], str]] = {
    "number": number,
    "count": count,
    "percent": percent,
    "money": money,
    "duration": duration,
}


def interval(figure: Any, kind: str = "number") -> str:
    """The figure's `low` and `high` as "74–87%" or "0.52–0.72"; empty when it has none."""
    low, high = part(figure, "low"), part(figure, "high")
    if _undefined(low) or _undefined(high):
        return ""
    start, end = FORMATS[kind](low), FORMATS[kind](high)
    # A dash next to a minus, < or > is hard to read.
    if set("−<>") & {start[0], end[0]}:
        return f"{start} to {end}"
    return f"{start.removesuffix('%')}–{end}"


def with_interval(figure: Any, kind: str = "number") -> str:
    """As in "81% (74–87%)", or the interval alone where there is no one value."""
    value, span = FORMATS[kind](part(figure, "value")), interval(figure, kind)
    if span and value == UNDEFINED:
        return span
    return f"{value} ({span})" if span else value
