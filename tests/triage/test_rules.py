import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.extensions import Score
from annotation.settings import TaskSettings
from tenancy.blocks import parse
from tenancy.errors import Refused
from triage.conditions import compile_condition
from triage.ranking import Scorer
from triage.rule_rows import RuleRow
from triage.settings import Rule, Triage

ITEM = {
    "status": " Error ",
    "code": 500,
    "score": "0.25",
    "ok": False,
    "none": None,
    "tags": ["Prod", 7],
    "metadata": {"user": {"tier": "gold"}, "gen_ai.model": "small"},
    "flat.column": 3,
}


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ({"field": "status", "equals": "error"}, True),
        ({"field": "code", "equals": "500"}, False),
        ({"field": "code", "in": [404, 500]}, True),
        ({"field": "status", "in": ["err"]}, False),
        ({"field": "status", "contains": "RRO"}, True),
        ({"field": "tags", "contains": "prod"}, True),
        ({"field": "tags", "contains": "pro"}, False),
        ({"field": "code", "contains": 5}, False),
        ({"field": "score", "lt": 0.5}, True),
        ({"field": "score", "lt": 0.25}, False),
        ({"field": "score", "lte": "0.25"}, True),
        ({"field": "code", "gt": 500}, False),
        ({"field": "code", "gte": 500, "lt": 600}, True),
        ({"field": "code", "gte": 400, "lt": 500}, False),
        ({"field": "ok", "lt": 1}, False),
        ({"field": "status", "gt": 0}, False),
        ({"field": "ok", "exists": True}, True),
        ({"field": "none", "exists": False}, True),
        ({"field": "absent", "lt": 1}, False),
        ({"field": "metadata.user.tier", "equals": "GOLD"}, True),
        ({"field": "metadata.gen_ai.model", "equals": "small"}, True),
        ({"field": "flat.column", "equals": 3}, True),
        ({"field": "status.deeper", "exists": False}, True),
        ({"any": [{"field": "ok", "equals": True}, {"not": {"field": "tags", "contains": "test"}}]}, True),
        ({"field": "code", "equals": 500, "all": [{"field": "ok", "equals": True}]}, False),
    ],
)
def test_conditions(when, holds):
    assert compile_condition(when)(ITEM) is holds


@pytest.mark.parametrize(
    ("when", "reason"),
    [
        ({"field": "a", "equal": 1}, "Did you mean 'equals'"),
        ({"field": "a"}, "needs an operator"),
        ({"equals": 1}, "needs a field"),
        ({"field": "a", "in": "error"}, r"when.in should be a list, such as \[error\]"),
        ({"field": "a", "lt": "low"}, "when.lt should be a number"),
        ({"field": "a", "equals": None}, "exists: false"),
        ({"any": []}, "one or more"),
        ({"all": [{"not": {"field": "a", "exists": "maybe"}}]}, r"when.all\[0\].not.exists should be true"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place_and_reason(when, reason):
    with pytest.raises(Refused, match=rf"rules\[0\].*{reason}"):
        parse(Triage, {"rules": [{"name": "Bad", "when": when}]})


def score(item, **triage):
    return Scorer(parse(Triage, triage), TaskSettings()).score(item)


def rule(name, priority, field, **rest):
    return {"name": name, "priority": priority, "when": {"field": field, "exists": True}, **rest}


def test_the_highest_rule_wins_and_the_earlier_on_a_tie():
    rules = [rule("Low", 1, "a"), rule("First", 9, "a", badge="Look"), rule("Second", 9, "a")]
    assert score({"a": 1}, rules=rules) == Score(9, "First", "Look", "Look")
    assert score({"a": 1}, rules=rules, show_badge=False) == Score(9, "First")
    assert score({"status": "error"}, rules=rules, default_priority=3) == Score(3)


def test_a_signal_ranks_what_no_rule_caught_and_its_absence_ranks_last():
    options = {"signal_field": "quality", "invert_signal": True, "default_priority": 5}
    assert [score(item, **options).priority for item in ({"quality": 0.25}, {"status": "error"})] == [
        -0.25,
        None,
    ]


def test_a_badge_that_a_judge_caused_has_a_blind_stand_in():
    rules = [rule("Judge says so", 90, "judge.outcome.label"), rule("Slow", 10, "slow")]
    item = {"judge": {"outcome": {"label": "failure"}}, "slow": True}
    assert score(item, rules=rules) == Score(90, "Judge says so", "Judge says so", "Slow")


scalars = (
    st.text(max_size=6) | st.integers(-5, 500) | st.booleans() | st.sampled_from(["5", "true", "a,b", 0.5])
)
fields = st.sampled_from(["a", "b", "a.b"])
tests = st.one_of(
    st.fixed_dictionaries({"field": fields, name: operand})
    for name, operand in {
        "equals": scalars,
        "contains": scalars,
        "in": st.lists(scalars, max_size=3),
        "lt": st.integers(-5, 5),
        "exists": st.booleans(),
    }.items()
).filter(lambda when: "\\x00" not in repr(when))
conditions = st.recursive(
    tests,
    lambda inner: st.one_of(
        st.fixed_dictionaries({"not": inner}),
        st.fixed_dictionaries({"any": st.lists(inner, min_size=1, max_size=3)}),
    ),
    max_leaves=4,
)
items = st.dictionaries(
    st.sampled_from("ab"), scalars | st.lists(scalars) | st.fixed_dictionaries({"b": scalars})
)


@given(conditions, conditions, items)
def test_groups_obey_de_morgan(first, second, item):
    neither = {"all": [{"not": first}, {"not": second}]}
    assert compile_condition({"any": [first, second]})(item) is not compile_condition(neither)(item)


@given(conditions)
def test_the_editor_gives_every_rule_back_unchanged(when):
    assert RuleRow.of(Rule(name="Rule", priority=2.5, when=when)).as_keys() == {
        "name": "Rule",
        "priority": 2.5,
        "when": when,
    }


@pytest.mark.parametrize("typed", ["free, 500, true", "free\r\n500\r\nTrue", "[free, 500, TRUE]"])
def test_the_editor_reads_a_list_as_people_type_it(typed):
    when = RuleRow(field="plan", operator="in", value=typed).as_keys()["when"]
    assert when == {"field": "plan", "in": ["free", 500, True]}


def test_the_editor_opens_a_rule_with_an_empty_list():
    when = {"field": "plan", "in": []}
    assert RuleRow.of(Rule(when=when)).as_keys()["when"] == when
