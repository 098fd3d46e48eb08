from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from stats.span_agreement import (
    character_kappa,
    character_scores,
    differing_characters,
    gamma,
    mean_iou,
    span_scores,
)
from stats.spans import SpanTable, match_spans

Span = namedtuple("Span", "start end label")


def iou(first, second):
    one, other = set(range(first.start, first.end)), set(range(second.start, second.end))
    return len(one & other) / len(one | other)


def table(*answers):
    return SpanTable.of([[Span(*span)._asdict() for span in answer] for answer in answers], ["a", "b"])


def test_a_worked_example():
    gold = table([(0, 10, "a"), (20, 30, "a"), (40, 50, "b")], [(0, 4, "b")], [])
    predicted = table([(0, 8, "a"), (26, 36, "a"), (40, 50, "a")], [(0, 8, "b")], [(0, 5, "a")])
    matches = match_spans(gold, predicted)
    # 8/10 and exactly 4/8 match. 4/16 is too little, and the third span has the wrong label.
    assert sorted(matches.iou) == [0.5, 0.8]
    scores = span_scores(gold, predicted, matches)
    assert (scores.precision.value, scores.recall.value) == (2 / 5, 2 / 4)
    assert scores.f1.value == pytest.approx(4 / 9)
    assert mean_iou(gold, matches).value == pytest.approx(0.65)
    characters = character_scores(gold, predicted, differing_characters(gold, predicted))
    assert (characters.precision.value, characters.recall.value) == (16 / 41, 16 / 34)


def test_a_span_is_matched_once_and_to_its_closest_partner():
    matches = match_spans(table([(0, 10, "a")]), table([(0, 6, "a"), (0, 9, "a"), (1, 8, "a")]))
    assert (matches.second.tolist(), matches.iou.tolist()) == ([1], [0.9])


def test_the_same_offsets_on_different_items_do_not_match():
    assert not len(match_spans(table([(0, 5, "a")], []), table([], [(0, 5, "a")])).iou)


def test_no_spans_on_either_side_is_undefined_not_perfect():
    empty = table([], [])
    matches = match_spans(empty, empty)
    lengths = np.array([10, 10])
    figures = [span_scores(empty, empty, matches).f1, mean_iou(empty, matches)]
    for figure in (
        *figures,
        character_kappa(empty, empty, np.zeros(2), lengths),
        gamma(empty, empty, lengths),
    ):
        assert figure.value is None and figure.reason


def test_gamma_on_a_worked_example():
    first, second = table([(0, 10, "a")], [(50, 60, "b")]), table([(0, 10, "a")], [(55, 65, "b")])
    # One pair coincides and the other is off by (10 / 20)^2. By chance all four spans stand alone.
    assert gamma(first, second, np.array([100, 100])).value == 1 - 0.25 / 4


def test_marking_the_same_place_on_every_item_earns_no_gamma():
    first, second = table(*[[(0, 10, "a")]] * 5), table(*[[(0, 12, "a")]] * 5)
    assert gamma(first, second, np.full(5, 100)).value == pytest.approx(0)


span = st.builds(
    lambda s, n, x: Span(s, s + n, x), st.integers(0, 12), st.integers(1, 8), st.sampled_from("ab")
)
answers = st.lists(st.tuples(*[st.lists(span, max_size=5)] * 2), min_size=1, max_size=4)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(answers)
def test_matching_equals_the_plain_greedy_loop(items):
    wanted = []
    for gold, predicted in items:
        pairs = [(i, j) for i, g in enumerate(gold) for j, p in enumerate(predicted) if g.label == p.label]
        while pairs:
            i, j = max(pairs, key=lambda pair: iou(gold[pair[0]], predicted[pair[1]]))
            wanted.append(iou(gold[i], predicted[j]))
            pairs = [pair for pair in pairs if pair[0] != i and pair[1] != j]
    found = match_spans(*(table(*side) for side in zip(*items, strict=True)))
    assert sorted(found.iou) == sorted(overlap for overlap in wanted if overlap >= 0.5)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(answers)
def test_character_kappa_equals_cohens_on_the_characters(items):
    sides = [[[s._replace(label="a") for s in spans] for spans in side] for side in zip(*items, strict=True)]
    marks = [
        [any(s.start <= at < s.end for s in spans) for spans in side for at in range(21)] for side in sides
    ]
    tables = [table(*side) for side in sides]
    kappa = character_kappa(*tables, differing_characters(*tables), np.full(len(items), 21))
    assert kappa.value == (pytest.approx(cohen_kappa_score(*marks)) if np.any(marks) else None)
