import html
import re
from itertools import product
from pathlib import Path

import pytest
from django.contrib.staticfiles import finders
from django.template import Context, Template
from hypothesis import given, settings
from hypothesis import strategies as st

from stats.figure import Figure
from ui.charts import Axis, Point, Series

MARKUP = '"><script>alert(1)</script>'


def render(source, **context):
    return Template("{% load ui %}" + source).render(Context(context))


@pytest.mark.parametrize(
    "source",
    [
        "{% points_chart points title=text %}",
        "{% line_chart series title=text %}",
        "{% bar_chart points title=text %}",
        "{% confusion_matrix labels counts links %}",
        "{% figure text 1 note=text %}",
        "{% diff text 'other' %}",
    ],
)
def test_users_text_stays_text(source):
    points = [Point(MARKUP, 0.5, 0.4, 0.6, note=MARKUP, href=MARKUP)]
    series = [Series(MARKUP, points)] * 2
    page = render(
        source, text=MARKUP, points=points, series=series, labels=[MARKUP], counts=[[1]], links=[["/"]]
    )
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_a_point_is_drawn_at_its_value_and_described_in_words():
    page = render("{% points_chart points title='Kappa' top=1 %}", points=[Point("v1", 0.75, 0.5, 0.9)])
    assert 'cx="50.0%" cy="25.0%"' in page
    assert 'y1="50.0%" y2="10.0%"' in page
    assert "<title>v1 · 0.75 (0.50–0.90)</title>" in page


def test_an_undefined_value_leaves_a_gap_in_a_line():
    points = [Point(str(day), value) for day, value in enumerate([1, 2, None, 3, 4])]
    page = render("{% line_chart series title='Days' %}", series=[Series("", points)])
    assert [len(line.split()) for line in re.findall(r'<polyline[^>]* points="([^"]*)"', page)] == [2, 2]


@pytest.mark.parametrize("chart", ["points_chart", "line_chart", "bar_chart", "reliability_chart"])
def test_a_chart_of_nothing_has_no_marks(chart):
    page = render("{% " + chart + " nothing title='Empty' %}", nothing=[])
    assert "<figure" in page
    assert "<circle" not in page


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**9), 10**9).map(lambda n: n / 1000)), st.sampled_from(["number", "count"]))
def test_an_axis_holds_zero_and_every_value_in_a_few_ticks(values, kind):
    axis = Axis.covering(values, kind)
    assert all(0 <= axis.across(value) <= 100 for value in [0, *values])
    assert 2 <= len(axis.ticks()) <= 8


def test_a_tile_gives_the_reason_for_an_undefined_figure():
    assert "Only one label." in render(
        "{% figure 'Kappa' kappa %}", kappa=Figure.undefined("Only one label.")
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab <\n"), st.text("ab <\n"))
def test_a_diff_holds_both_texts(before, after):
    page = render("{% diff before after %}", before=before, after=after)

    def without(tag):
        return html.unescape(re.sub("<[^>]*>", "", re.sub(f"<{tag}>[^<]*</{tag}>", "", page)))

    assert (without("ins"), without("del")) == (before, after)


@pytest.mark.parametrize("mode", [0, 1], ids=["light", "dark"])
def test_text_colours_meet_wcag_aa_on_every_background(mode):
    css = Path(finders.find("assay/tokens.css")).read_text()
    pairs = re.findall(r"--as-([\w-]+): light-dark\(#(\w{6}), #(\w{6})\)", css)
    colours = {name: both[mode] for name, *both in pairs}

    def luminance(name):
        channels = [value / 255 for value in bytes.fromhex(colours[name])]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    tones = ["accent", "good", "warn", "bad"]
    backgrounds = ["bg", "bg-subtle", "bg-muted", *(f"{tone}-soft" for tone in tones)]
    for text, background in product(["text", "text-soft", *tones], backgrounds):
        darker, lighter = sorted([luminance(text), luminance(background)])
        assert lighter / darker >= 4.5, (text, background)
