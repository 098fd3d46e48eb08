"""Charts drawn on the server as SVG. Positions are percentages of the plot, so a chart fits any width."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

from django.template.defaultfilters import truncatechars
from django.template.loader import render_to_string

from ui.formats import FORMATS, interval, part, with_interval

SERIES_COLOURS = 6
MOST_X_LABELS = 8
MOST_DOTS_ON_A_LINE = 40


@dataclass(frozen=True)
class Point:
    """A figure to draw. Points are evenly spaced under their labels unless all of them have an `x`."""

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    x: float | None = None
    href: str = ""
    note: str = ""
    highlight: bool = False

    @classmethod
    def of(cls, label: str, figure: Any, **extras: Any) -> Self:
        """From anything with `value`, `low` and `high`."""
        return cls(label, part(figure, "value"), part(figure, "low"), part(figure, "high"), **extras)


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def covering(cls, values: Iterable[float | None], kind: str) -> Self:
        """From zero, or below it, to past the largest value, in about four round steps."""
        known = [0.0, *(value for value in values if value is not None)]
        low, high = min(known), max(known)
        rough = max((high - low or 1) / 5, {"count": 1, "percent": 0.01, "number": 0.01}.get(kind, 0))
        magnitude = 10 ** math.floor(math.log10(rough))
        step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough - 1e-12)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(first * step, max(last, first + 1) * step, step)

    def across(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)

    def ticks(self) -> list[float]:
        steps = round((self.high - self.low) / self.step)
        return [round(self.low + index * self.step, 10) for index in range(steps + 1)]


def points_chart(points: Sequence[Point], **options: Any) -> str:
    """Points with intervals, over categories or time."""
    return _plot([Series("", points)], joined=False, **options)


def line_chart(series: Sequence[Series], **options: Any) -> str:
    """Lines, each with a band where its points have intervals. An undefined value leaves a gap."""
    return _plot(series, joined=True, **options)


def reliability_chart(bins: Sequence[Point], *, title: str = "Accuracy by confidence", **options: Any) -> str:
    """Accuracy (`value`) against mean confidence (`x`); a calibrated judge lies on the diagonal."""
    defaults = {"x_title": "Confidence", "y_title": "Accuracy", "kind": "percent", "x_kind": "percent"}
    return points_chart(bins, title=title, top=1, x_top=1, diagonal=True, **defaults | options)


def bar_chart(
    points: Sequence[Point],
    *,
    title: str,
    kind: str = "number",
    top: float | None = None,
    reference: float | None = None,
) -> str:
    """Horizontal bars with intervals, each beside its figure in words."""
    axis = _value_axis(points, kind, top, reference)
    bars = []
    for point in points:
        start, end = sorted((axis.across(0), axis.across(point.value or 0)))
        bar = {"label": point.label, "href": point.href, "start": start, "width": round(end - start, 2)}
        bar |= {"value": FORMATS[kind](point.value), "low": None}
        bar["notes"] = [note for note in (interval(point, kind), point.note) if note]
        if point.low is not None and point.high is not None:
            bar |= {"low": axis.across(point.low), "high": axis.across(point.high)}
            if point.value is None:
                bar |= {"value": interval(point, kind), "notes": [point.note] if point.note else []}
        bars.append(bar)
    marker = None if reference is None else axis.across(reference)
    return render_to_string(
        "components/charts/bars.html", {"title": title, "bars": bars, "reference": marker}
    )


def _value_axis(points: Iterable[Point], kind: str, *also: float | None) -> Axis:
    values = [value for point in points for value in (point.value, point.low, point.high)]
    return Axis.covering([*values, *also], kind)


def _plot(
    series: Sequence[Series],
    *,
    joined: bool,
    title: str,
    kind: str = "number",
    top: float | None = None,
    reference: float | None = None,
    reference_label: str = "",
    x_kind: str = "number",
    x_top: float | None = None,
    x_title: str = "",
    y_title: str = "",
    diagonal: bool = False,
    height: int = 180,
) -> str:
    points = [point for one in series for point in one.points]
    y_axis = _value_axis(points, kind, top, reference)
    if all(point.x is not None for point in points):
        x_axis = Axis.covering([*(point.x for point in points), x_top], x_kind)
        x_ticks = [(x_axis.across(tick), FORMATS[x_kind](tick)) for tick in x_axis.ticks()]
        positions = [[x_axis.across(point.x or 0) for point in one.points] for one in series]
    else:
        labels = list(dict.fromkeys(point.label for point in points))
        places = {label: round(100 * (index + 0.5) / len(labels), 2) for index, label in enumerate(labels)}
        shown = labels[:: math.ceil(len(labels) / MOST_X_LABELS)]
        x_ticks = [(places[label], truncatechars(label, 72 // len(shown))) for label in shown]
        positions = [[places[point.label] for point in one.points] for one in series]
    layers = [
        _layer(one, xs, y_axis, kind, joined) | {"colour": f"var(--as-series-{index % SERIES_COLOURS + 1})"}
        for index, (one, xs) in enumerate(zip(series, positions, strict=True))
    ]
    context = {
        "title": title,
        "height": height,
        "layers": layers,
        "legend": len(series) > 1,
        "x_title": x_title,
        "y_title": y_title,
        "x_ticks": x_ticks,
        "y_ticks": [(y_axis.down(tick), FORMATS[kind](tick)) for tick in y_axis.ticks()],
        "diagonal": diagonal,
        "reference": None if reference is None else y_axis.down(reference),
        "reference_label": reference_label,
    }
    return render_to_string("components/charts/plot.html", context)


def _layer(series: Series, xs: Sequence[float], axis: Axis, kind: str, joined: bool) -> dict[str, Any]:
    marks = [_mark(series, point, x, axis, kind) for point, x in zip(series.points, xs, strict=True)]
    stretches = [list(run) for defined, run in groupby(marks, key=bool) if defined] if joined else []
    banded = [[mark for mark in stretch if mark["low"] is not None] for stretch in stretches]
    return {
        "name": series.name,
        "marks": [mark for mark in marks if mark],
        "radius": (3.5 if len(marks) <= MOST_DOTS_ON_A_LINE else 0) if joined else 5,
        "lines": [_path(stretch, "y") for stretch in stretches],
        "bands": [f"{_path(run, 'high')} {_path(run[::-1], 'low')}" for run in banded if len(run) > 1],
    }


def _mark(series: Series, point: Point, x: float, axis: Axis, kind: str) -> dict[str, Any]:
    if point.value is None:
        return {}
    words = (series.name, point.label, with_interval(point, kind), point.note)
    mark = {
        "x": x,
        "y": axis.down(point.value),
        "low": None,
        "href": point.href,
        "highlight": point.highlight,
    }
    if point.low is not None and point.high is not None:
        mark |= {"low": axis.down(point.low), "high": axis.down(point.high)}
    return mark | {"text": " · ".join(str(word) for word in words if word)}


def _path(marks: Sequence[dict[str, Any]], height: str) -> str:
    return " ".join(f"{mark['x']},{mark[height]}" for mark in marks)
