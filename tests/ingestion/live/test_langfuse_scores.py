import pytest

from annotation.models import Item
from ingestion.langfuse.models import LangfuseSource
from ingestion.spans.scores import ScoreMapping, signals_of
from judging.models import Prediction


@pytest.mark.parametrize(
    ("name", "value", "feedback", "score"),
    [
        ("user_feedback", 0, "thumbs_down", None),
        ("user-feedback", -1, "thumbs_down", None),
        ("Thumbs", False, "thumbs_down", None),
        ("user_feedback", "Thumbs Down", "thumbs_down", None),
        ("feedback", "👍", "thumbs_up", None),
        ("thumbs_down", True, "thumbs_down", None),
        ("thumbs_up_down", 1, "thumbs_up", None),
        ("feedback", 4, None, None),
        ("feedback", "It was fine, I suppose", None, None),
        ("helpfulness", 0.2, None, 0.2),
        ("likelihood", 0.2, None, 0.2),
        ("correct", False, None, 0),
        ("hallucination", 0.25, None, 0.75),
        ("unsupported_claim_risk", 1, None, 0),
        ("harmlessness", 1, None, 1),
        ("sentiment", 0.1, None, 0.1),
        ("total_cost", 0.002, None, None),
        ("rating", 4, None, None),
    ],
)
def test_scores_are_understood_without_a_mapping(name, value, feedback, score):
    assert signals_of([(name, value)]) == {"feedback": feedback, "score": score, "scores": {name: value}}


def test_a_mapping_gives_the_scale_and_the_worst_score_counts():
    mappings = [
        ScoreMapping(name="stars", use="feedback", worst=1, best=5),
        ScoreMapping(name="tone", negative=["Rude"]),
        ScoreMapping(name="noise", use="ignore"),
    ]
    signals = signals_of([("stars", 2), ("quality", 0.9), ("tone", "rude"), ("noise", 0)], mappings)
    assert (signals["feedback"], signals["score"], signals["scores"]["noise"]) == ("thumbs_down", 0, None)
    assert signals_of([("stars", 3)], mappings)["feedback"] is None


def test_a_thumbs_down_hours_later_moves_its_trace_up_and_a_change_of_mind_back(
    langfuse, connect, poll, priorities, ago
):
    for name in "ab":
        langfuse.add_trace(name, ago(hours=6))
    connect(langfuse)
    content = Item.objects.get(external_id="b").content_id
    langfuse.add_score("b", "user_feedback", False, observationId="root", at=ago(seconds=2))
    poll()
    assert priorities() == {"a": 0, "b": 80}
    assert Item.objects.get(external_id="b").content_id == content
    langfuse.add_score(
        "b", "user_feedback", True, observationId="root", id="second-thoughts", at=ago(seconds=1)
    )
    poll()
    assert priorities() == {"a": 0, "b": 0}


def test_a_score_fetches_a_trace_from_before_the_backfill_and_one_without_a_trace_waits(
    langfuse, connect, priorities, ago
):
    langfuse.add_trace("old", ago(days=10))
    langfuse.add_score("old", "quality", 0.1, at=ago(seconds=1))
    langfuse.add_score("not-yet-sent", "quality", 0.1, at=ago(seconds=1))
    source = connect(langfuse)
    assert (priorities(), source.n_scores, source.last_error) == ({"old": 60}, 2, "")


def test_an_edited_score_is_seen_by_the_sweep(langfuse, connect, poll, priorities, ago):
    langfuse.add_trace("t", ago(hours=6))
    langfuse.add_score("t", "quality", 0.9, at=ago(hours=5))
    source = connect(langfuse)
    langfuse.add_score("t", "quality", 0.1, at=ago(hours=5))
    source.change(swept_day_at=ago(hours=2))
    poll()
    assert (priorities(), LangfuseSource.objects.get().n_scores) == ({"t": 60}, 1)


def test_one_star_is_a_thumbs_down_once_other_ratings_show_the_scale(
    langfuse, connect, poll, priorities, ago
):
    for name in ("one", "five", "thumb"):
        langfuse.add_trace(name, ago(hours=1))
    langfuse.add_score("one", "user_feedback", 1, at=ago(minutes=50))
    langfuse.add_score("thumb", "thumbs", 1, at=ago(minutes=50))
    connect(langfuse)
    langfuse.add_score("five", "user_feedback", 5, at=ago(seconds=5))
    poll()
    poll()
    assert priorities() == {"one": 80, "five": 0, "thumb": 0}


def test_a_new_mapping_ranks_old_traces_again_even_while_paused(
    langfuse, connect, drain_jobs, priorities, ago, person, project
):
    langfuse.add_trace("t", ago(hours=1))
    langfuse.add_score("t", "stars", 2, at=ago(minutes=50))
    source = connect(langfuse)
    assert priorities() == {"t": 0}
    changes = {"paused": True, "scores": [{"name": "stars", "use": "feedback", "worst": 1, "best": 5}]}
    assert person().api.patch(project.url("api-source", source.pk), changes).status_code == 200
    langfuse.calls.clear()
    drain_jobs()
    assert (priorities(), langfuse.calls) == ({"t": 80}, [])


def test_graded_scores_of_any_source_stay_out_of_blind_badges(langfuse, connect, ago):
    scores = {"API": "correctness", "ANNOTATION": "thumbs", "user": "thumbs"}
    for trace, name in scores.items():
        langfuse.add_trace(trace, ago(hours=1))
        langfuse.add_score(trace, name, 0, at=ago(minutes=50), source=trace.replace("user", "API"))
    connect(langfuse)
    assert not Item.objects.filter(badge="").exists()
    assert list(Item.objects.exclude(blind_badge="").values_list("external_id", flat=True)) == ["user"]


def test_an_evaluator_becomes_a_judge_and_stays_out_of_blind_badges(langfuse, connect, ago, person, project):
    for name, value in (("a", 0.9), ("b", 0.2), ("c", 7)):
        langfuse.add_trace(name, ago(hours=1))
        langfuse.add_score(
            name, "correctness", value, at=ago(minutes=50), source="EVAL", comment=f"Because of {name}"
        )
    connect(langfuse)
    item = Item.objects.get(external_id="b")
    assert (item.priority, item.badge, item.blind_badge) == (60, "Low score", "")

    mapping = {
        "name": "correctness",
        "use": "verdict",
        "scheme": "outcome",
        "labels": {"good": "success", "bad": "failure"},
    }
    source = connect(langfuse, scores=[mapping])
    verdicts = Prediction.objects.order_by("item__external_id").values_list(
        "version__judge", "value", "reasoning"
    )
    assert list(verdicts) == [
        ("correctness (Langfuse)", "success", "Because of a"),
        ("correctness (Langfuse)", "failure", "Because of b"),
    ]
    assert "was not imported as a verdict" in source.last_error
    item = Item.objects.get(external_id="b")
    assert (item.blind_badge, item.signals["scores"], item.signals["judge"]["outcome"]["label"]) == (
        "",
        {},
        "failure",
    )
