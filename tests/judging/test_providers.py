"""One contract for every provider, each against a fake that words replies and errors as it does."""

import pytest
from django.utils import timezone

from jobs.runner import resume_job
from judging.connections import ModelSettings
from judging.models import Prediction, Spend, Throttle, Verdict
from judging.providers import PROVIDERS
from judging.providers.base import NeedsAttention, Problem, RateLimited, TooLong
from tests.fakes.dialects import DIALECTS
from tests.fakes.llm import Fault, Text
from tests.judging.runs import add_items, run, run_out, start, take_step

every_provider = pytest.mark.parametrize("provider", PROVIDERS)


def trace(output):
    call = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    return {
        "messages": [
            {"role": "user", "content": "THE TASK " * 50},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": output},
            {"role": "assistant", "content": "THE ANSWER " * 50},
        ]
    }


@every_provider
def test_replies_become_verdicts_or_abstentions(project, connect, provider):
    replies = {
        "Task 0.": {"reasoning": "It did it.", "label": "success", "confidence": 0.8},
        "Task 1.": Text('{"label": "failure"}', thinking='maybe {"label": "success"}'),
        "Task 2.": Text('{"label": "success"}', cut_off=True),
        "Task 3.": Fault.REFUSAL,
    }
    connect(lambda call: replies[call.item[-7:]], provider=provider)
    add_items(project, 4)
    tally = run(project).state["tally"]

    done, thought, cut, refused = Prediction.objects.order_by("item")
    assert (done.value, done.confidence, done.reasoning) == ("success", 0.8, "It did it.")
    assert (thought.value, thought.confidence) == ("failure", None)
    assert cut.value is None and "token limit" in cut.reasoning
    assert refused.value is None
    assert (tally["judged"], tally["abstained"], tally["failed"]) == (4, 2, 0)
    assert Spend.objects.get().input_tokens > 100


@every_provider
def test_rejected_parameters_are_dropped_and_remembered(project, connect, provider):
    rejects = {"anthropic": ["temperature", "output_config"], "ollama": ["think", "format"]}.get(
        provider, ["temperature", "response_format"]
    )
    model = connect(provider=provider, rejects=rejects, config={"think": True, "concurrency": 1})
    add_items(project, 1)
    run(project)
    add_items(project, 2, start=1)
    assert run(project).status == "done"
    assert (len(model.calls), model.requests) == (3, 3 + len(rejects))
    assert {each.temperature for each in Verdict.objects.all()} == {0.1 if provider == "ollama" else None}


@every_provider
def test_only_tool_outputs_are_shortened_to_fit(project, connect, provider):
    model = connect(provider=provider, context=2000)
    add_items(project, 1, data=lambda n: trace("tool output " * 3000))
    add_items(project, 1, start=1, data=lambda n: {"text": "A task that cannot be cut. " * 3000})
    run(project)

    [call] = model.calls
    assert call.item.count("THE TASK") == call.item.count("THE ANSWER") == 50
    shortened, too_long = Prediction.objects.order_by("item")
    assert shortened.value == "success" and shortened.shortened
    assert too_long.value is None and "does not fit" in too_long.reasoning


@every_provider
def test_errors_are_retried_or_pause_the_run(project, connect, provider):
    errors = DIALECTS[provider].errors
    model = connect(provider=provider)
    add_items(project, 1)
    job = start(project)

    model.answer = lambda call: Fault.OVERLOADED
    assert take_step(job).status == "running" and job.retry_at
    if "RATE_LIMIT" in errors:
        model.answer = lambda call: Fault.RATE_LIMIT
        assert take_step(job).status == "running" and "limiting the rate" in job.message
        assert Throttle.objects.get().resume_at > job.created_at
        Throttle.objects.update(resume_at=timezone.now())
    for fault, words in {"BAD_KEY": "API key", "NO_QUOTA": "quota", "NO_SUCH_MODEL": "not found"}.items():
        if fault in errors:
            model.answer = lambda call, fault=fault: Fault[fault]
            assert take_step(job).status == "paused" and words in job.message
            resume_job(job)
    assert not Verdict.objects.exists()

    model.answer = lambda call: "failure"
    assert run_out(job).status == "done"
    assert Prediction.objects.get().value == "failure"


def test_the_token_limit_goes_by_the_name_that_the_server_takes(project, connect):
    model = connect(rejects=["max_completion_tokens", "store"])
    add_items(project, 1)
    run(project)
    assert model.calls[0].body["max_tokens"] == 800


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (429, "tokens per minute limit exceeded - too many tokens processed", RateLimited),
        (429, "request too large for gpt-4o on tokens per min", TooLong),
        (403, "this account was flagged", NeedsAttention),
    ],
)
def test_an_accounts_trouble_is_not_blamed_on_the_item(status, text, kind):
    assert type(PROVIDERS["openai"].failure(Problem(status, text, text, None), ())) is kind


def test_an_old_ollama_that_cuts_the_prompt_is_found_out():
    model = ModelSettings(endpoint_type="ollama", model="m", context_tokens=4096)
    with pytest.raises(TooLong):
        model.provider.read({"message": {"content": "success"}, "prompt_eval_count": 4096}, model)


@pytest.mark.parametrize(
    ("provider", "typed", "meant"),
    [
        ("openai", "https://host.example", "https://host.example/v1"),
        ("openai", "https://host.example/v1/chat/completions", "https://host.example/v1"),
        ("vllm", "http://host.example:8000/", "http://host.example:8000/v1"),
        ("anthropic", "https://host.example/v1/", "https://host.example"),
        ("ollama", "http://host.example:11434/v1", "http://host.example:11434"),
        ("ollama", "http://host.example:11434/api/chat", "http://host.example:11434"),
        ("gemini", "https://host.example/v1beta/", "https://host.example/v1beta/openai"),
    ],
)
def test_a_base_url_is_understood_as_people_paste_it(provider, typed, meant):
    assert ModelSettings(endpoint_type=provider, base_url=typed).url == meant
