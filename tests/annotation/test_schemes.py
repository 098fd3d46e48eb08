from urllib.parse import urlencode

import pytest
from django.http import QueryDict
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from annotation.display import DisplaySettings, build_view
from annotation.schemes import AnyScheme, clean_answers
from annotation.schemes.form import form_values, read_form
from tenancy.errors import Refused


def scheme(kind, **keys):
    return TypeAdapter(AnyScheme).validate_python({"annotation_type": kind, "name": kind, **keys})


RADIO = scheme("radio", labels=["correct", "incorrect"])
SELECT = scheme("select", labels=["none", 0, False])
LIKERT = scheme("likert", size=5)
WORDS = scheme("likert", name="words", labels=["Poor", "Fine", "Great"])
MULTI = scheme("multiselect", labels=["a", "b", "c"])
SPAN = scheme("span", labels=["time", "place"])
TEXT = scheme("text", min_chars=3)
VIEW = build_view(
    DisplaySettings(), {"text": "Ship it 🚀 today", "messages": [{"role": "user", "content": "to Lima"}]}
)
TODAY = {"start": 10, "end": 15, "label": "time"}
LIMA = {"start": 3, "end": 7, "label": "place", "field": "messages", "step": 0}


@pytest.mark.parametrize(
    ("of", "given_value", "clean"),
    [
        (RADIO, ' "Incorrect." ', "incorrect"),
        (SELECT, 0, "0"),
        (SELECT, False, "false"),
        (LIKERT, "4.0", 4),
        (WORDS, "great", 3),
        (MULTI, ["c", "A", "c"], ["a", "c"]),
        (MULTI, "b; a", ["a", "b"]),
        (SPAN, [LIMA, TODAY | {"field": "text", "text": "today"}], [TODAY, LIMA]),
        (TEXT, " why\nnot ", "why\nnot"),
    ],
)
def test_an_answer_is_made_canonical_and_survives_the_form(of, given_value, clean):
    assert of.clean(given_value, VIEW) == clean
    posted = QueryDict(
        urlencode({of.input_name: form_values(of, clean)}, doseq=True).replace("%0A", "%0D%0A")
    )
    assert clean_answers([of], read_form([of], posted)[0], VIEW) == {of.name: clean}


@pytest.mark.parametrize(
    ("of", "value", "cause"),
    [
        (RADIO, "not correct", "not one of its labels"),
        (LIKERT, 6, "from 1 to 5"),
        (LIKERT, 2.5, "whole number"),
        (MULTI, ["z"], "not one of its labels"),
        (SPAN, [TODAY | {"start": 11, "end": 16}], "only 15 characters"),
        (SPAN, [TODAY | {"start": 9, "end": 14, "text": "today"}], "code points"),
        (SPAN, [TODAY | {"field": "reference"}], "not among the displayed fields"),
        (SPAN, [LIMA | {"step": 1}], "needs a step from 0 to 0"),
        (TEXT, "no", "at least 3"),
    ],
)
def test_a_wrong_answer_is_refused_with_its_cause(of, value, cause):
    with pytest.raises(Refused, match=cause):
        of.clean(value, VIEW)


@given(
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["a", "time", "3", ""]),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*LIMA, "text"]), inner),
        max_leaves=8,
    )
)
def test_any_value_is_refused_or_cleaned_for_good(value):
    for each in (RADIO, LIKERT, WORDS, MULTI, SPAN, TEXT):
        if (clean := each.read_judged(value, VIEW)) is not None:
            assert each.clean(clean, VIEW) == clean


def test_required_answers_and_empty_ones():
    required = scheme("radio", labels=["x"], label_requirement={"required": True})
    with pytest.raises(Refused, match="radio: an answer is required"):
        clean_answers([required, MULTI], {"multiselect": ["a"]})
    with pytest.raises(Refused, match="at least one"):
        clean_answers([RADIO, TEXT], {"radio": None, "text": " "})
    assert clean_answers([RADIO, MULTI, SPAN], {"multiselect": [], "span": []}) == {
        "multiselect": [],
        "span": [],
    }


@pytest.mark.parametrize(
    ("of", "answers", "gold"),
    [
        (RADIO, ["correct", "incorrect", "correct"], "correct"),
        (RADIO, ["correct", "incorrect"], None),
        (MULTI, [["a", "b"], ["a"], []], ["a"]),
        (MULTI, [[], []], []),
        (MULTI, [["a"], []], None),
        (SPAN, [[TODAY], [TODAY | {"start": 11}], [LIMA]], [TODAY]),
        (SPAN, [[TODAY], []], None),
    ],
)
def test_gold_is_the_plurality_and_a_tie_gives_none(of, answers, gold):
    assert of.gold(answers) == gold


def test_abstentions_lower_a_votes_confidence():
    assert RADIO.vote(["incorrect", None, None, None, None]) == ("incorrect", 0.2)
    assert RADIO.vote(["incorrect", "correct"]) == ("correct", 0.5)
    assert MULTI.vote([["a"], ["a", "b"], ["a"], None]) == (["a"], 0.75)
    assert SPAN.vote([None]) == (None, 0.0)


def test_a_judges_quotes_become_offsets():
    quotes = [{"text": "today", "label": "time"}, {"text": "lima", "label": "place"}]
    assert SPAN.read_judged(quotes, VIEW) == [TODAY, LIMA]
    assert SPAN.read_judged([{"text": "tomorrow", "label": "time"}], VIEW) is None


@pytest.mark.parametrize(
    ("of", "keys"),
    [
        (RADIO, ["1", "2"]),
        (
            scheme("radio", labels=["a", {"name": "b", "key_value": 1}, {"name": "c", "key_value": "C"}]),
            ["", "1", "c"],
        ),
        (scheme("radio", labels=["a", "b"], sequential_key_binding=False), ["", ""]),
        (scheme("likert", labels=[2, 1, 0]), ["2", "1", "0"]),
        (scheme("likert", size=11), [*"1234567890", ""]),
    ],
)
def test_shortcuts(of, keys):
    assert [choice.key for choice in of.choices] == keys


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        ("raido", {}, "Did you mean"),
        ("radio", {"labels": ["a", "a"]}, "twice"),
        ("likert", {}, "needs a size"),
    ],
)
def test_a_mistaken_scheme_is_refused(kind, keys, cause):
    with pytest.raises(ValidationError, match=cause):
        scheme(kind, **keys)
