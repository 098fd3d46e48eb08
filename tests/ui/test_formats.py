from datetime import timedelta
from decimal import Decimal

import pytest

from stats.figure import Figure
from ui import formats


@pytest.mark.parametrize(
    ("kind", "value", "written"),
    [
        ("percent", 0.814, "81%"),
        ("percent", 0, "0%"),
        ("percent", 1, "100%"),
        ("percent", 0.004, "<1%"),
        ("percent", 0.996, ">99%"),
        ("number", -0.204, "−0.20"),
        ("number", -0.001, "0.00"),
        ("count", 1234567, "1,234,567"),
        ("money", Decimal("1234.5"), "$1,234.50"),
        ("money", 0.0042, "$0.0042"),
        ("money", 0.00001, "<$0.0001"),
        ("money", 0, "$0.00"),
        ("duration", 0.25, "250 ms"),
        ("duration", 3.21, "3.2 s"),
        ("duration", 59.7, "1 min"),
        ("duration", 95, "1 min 35 s"),
        ("duration", timedelta(days=2, hours=3, minutes=5), "2 d 3 h"),
    ],
)
def test_figures_are_written_for_reading(kind, value, written):
    assert formats.FORMATS[kind](value) == written


@pytest.mark.parametrize("write", formats.FORMATS.values())
@pytest.mark.parametrize("value", [None, "", float("nan")])
def test_an_undefined_value_is_a_dash_and_never_zero(write, value):
    assert write(value) == "–"


def test_intervals_read_alike_from_a_figure_and_from_its_json():
    figure = Figure.within(0.81, 0.74, 0.87, 120)
    assert formats.with_interval(figure, "percent") == "81% (74–87%)"
    assert formats.with_interval(figure.as_dict(), "percent") == "81% (74–87%)"
    assert formats.interval(Figure.within(0.1, -0.2, 0.3, 9)) == "−0.20 to 0.30"
    assert formats.interval(Figure.within(0.02, 0.001, 0.05, 90), "percent") == "<1% to 5%"
    assert formats.with_interval(Figure.undefined("No items.")) == "–"
