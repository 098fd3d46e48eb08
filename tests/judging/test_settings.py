"""Connections, their keys, and how the project file moves the current version."""

import pytest

from annotation.items import delete_items
from jobs.runner import resume_job
from judging.connections import connection_to
from judging.imports import imported_version
from judging.settings import JudgeSettings, judged_schemes
from judging.versions import current_version, get_version, make_current, vary, working_version
from tenancy.errors import Refused
from tenancy.models import Activity, Secret
from tenancy.outbound import allowed_addresses
from tenancy.sections import update_config
from tenancy.sql import fetch
from tests.conftest import OUTCOME
from tests.fakes.llm import KEY
from tests.judging.runs import add_items, run, run_out

URL = "https://models.example/v1"


def support(**options):
    return {
        "ai_support": {"endpoint_type": "openai", "ai_config": {"model": "m", "base_url": URL, **options}}
    }


def stored_key(project):
    return connection_to(project, JudgeSettings.of(project).model).api_key


def test_a_key_is_stored_only_encrypted(project, configure):
    configure(**support(api_key=" sk-secret\n"))
    assert stored_key(project) == "sk-secret"
    everything = [project.config, fetch("SELECT * FROM judging_connection"), list(Activity.objects.values())]
    assert "sk-secret" not in repr([*everything, vars(get_version(project, "outcome"))])


def test_no_key_follows_a_changed_base_url(project, connect, fake_model, configure):
    first, second = connect(), fake_model()
    second.key = ""
    add_items(project, 1)
    configure(**support(base_url=second.url))
    run(project)
    assert "Authorization" not in second.calls[0].headers
    configure(**support(base_url=first.url, model="another"))
    assert stored_key(project) == KEY


def test_a_tenant_gets_secrets_but_not_the_environment(project, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", "from the server")
    warnings = update_config(project, support(api_key="${SERVER_KEY}"), actor=None)
    assert stored_key(project) == "" and "SERVER_KEY" in warnings[0]
    Secret.objects.create(
        organisation=project.organisation, name="OURS", value="from-secrets", address="https://models.example"
    )
    update_config(project, support(api_key="${OURS}"), actor=None)
    assert stored_key(project) == "from-secrets"
    update_config(project, support(base_url="https://${OURS}.example"), actor=None)
    assert "from-secrets" not in repr(project.config)


def test_an_unset_url_never_falls_back_on_the_providers(project):
    config = support(base_url="${JUDGE_URL}", api_key="${JUDGE_KEY}")
    [warning] = update_config(project, config, actor=None, environ={"JUDGE_KEY": "k"})
    assert "JUDGE_URL" in warning and JudgeSettings.of(project).model is None
    update_config(project, config, actor=None, environ={"JUDGE_KEY": "k", "JUDGE_URL": URL})
    assert (JudgeSettings.of(project).model.url, stored_key(project)) == (URL, "k")


def test_only_the_operator_allows_a_private_address(project, configure, fake_model):
    model = fake_model()
    update_config(project, {"ai_support": model.ai_support()}, actor=None)
    configure(ai_budget={"cap_calls": 10})
    add_items(project, 1)
    assert "private address" in run(project).message and not model.requests
    configure(ai_support={"endpoint_type": "ollama", "ai_config": {"model": "m"}})
    assert allowed_addresses(project.organisation) == {("localhost", 11434)}


def test_a_key_in_a_providers_error_is_not_shown(project, connect, monkeypatch):
    model = connect()
    model.key = "another"
    monkeypatch.setitem(model.dialect.errors, "BAD_KEY", (401, {"error": {"message": f"Bad key {KEY}."}}))
    add_items(project, 1)
    assert run(project).message.endswith("Bad key [key].")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"ai_support": {"endpoint_type": "antropic"}}, "Did you mean 'anthropic'"),
        (support(base_url="models.example"), "must begin with http"),
        (support(base_url=f"{URL}?key=1"), "goes in api_key"),
        (support(api_key="sk-\nabc"), "line break"),
        (support(concurrency=0), "ai_support.ai_config.concurrency"),
        ({"ai_budget": {"prices": {"m": 3}}}, "ai_budget.prices.m"),
    ],
)
def test_a_mistake_names_its_cause(configure, config, words):
    with pytest.raises(Refused, match=words):
        configure(**config)


def test_potatos_spellings_load(project, configure):
    config = {
        "enabled": True,
        "endpoint_type": "OpenAI",
        "ai_config": {"model": "m", "api_base": URL, "top_k": 1},
    }
    alignment = {"enabled": True, "ai_support": config, "schemas": {"outcome": None, "outcom": {}}}
    warnings = configure(judge_alignment=alignment | {"few_shot": {"min_agreement": 0.8}})
    assert JudgeSettings.of(project).model.url == URL
    assert [scheme.name for scheme in judged_schemes(project)] == ["outcome"]
    assert len(warnings) == 2 and "top_k" in warnings[0] and "Did you mean 'outcome'" in warnings[1]


def test_a_version_is_the_hash_of_what_can_change_an_answer(project, configure):
    def version(rubric="A\nB", **options):
        configure(**support(**options))
        return get_version(project, "outcome", rubric=rubric)

    first = version()
    assert version("A\r\nB\n", api_key="new", timeout=5, concurrency=64) == first
    others = [version("C"), version(model="n"), version(temperature=1), vary(first, reverse=True)]
    configure(annotation_schemes=[OUTCOME | {"labels": ["success", "failure", "unclear"]}])
    assert len({first, *others, version()}) == 6


def test_the_project_file_moves_only_what_it_changed(project, configure):
    def load(rubric, **options):
        configure(**support(**options), judge_alignment={"schemas": {"outcome": {"rubric": rubric}}})
        current = current_version(project, "outcome")
        return current and (current.rubric, current.judge)

    assert load("From the file.") is None
    make_current(vary(working_version(project, "outcome"), rubric="Edited."), None)
    assert load("From the file.") == ("Edited.", "m")
    assert load("From the file.", model="n") == ("Edited.", "n")
    assert load("Changed.", model="n") == ("Changed.", "n")


def test_examples_do_not_carry_a_field_that_was_hidden_since(project, configure):
    configure(**support())
    example = {"item": 1, "text": "PRIVATE", "label": "success", "note": ""}
    make_current(get_version(project, "outcome", examples=[example]), None)
    configure(annotation_schemes=[OUTCOME | {"description": "Did it work?"}])
    assert current_version(project, "outcome").examples == [example]
    configure(hidden_fields=["output"])
    assert current_version(project, "outcome").examples == []


def test_a_deleted_item_is_no_longer_an_example(project, connect):
    model = connect()
    items = add_items(project, 3)
    examples = [
        {"item": item, "text": f"EXAMPLE {n}", "label": "success"} for n, item in enumerate(items[:2])
    ]
    make_current(get_version(project, "outcome", examples=examples), None)
    delete_items(project, items[:1])
    run(project)
    assert "EXAMPLE 1" in model.calls[0].prompt
    assert "EXAMPLE 0" not in model.calls[0].prompt + repr(fetch("SELECT * FROM judging_promptversion"))


def test_a_paused_run_resumes_with_a_new_key_but_not_with_another_model(project, connect, configure):
    model = connect(config={"api_key": "wrong"})
    add_items(project, 1)
    job = run(project)
    configure(ai_support=model.ai_support())
    resume_job(job)
    assert run_out(job).status == "done"
    configure(ai_support=model.ai_support(api_key="wrong", model="another"))
    job = run(project)
    configure(ai_support=model.ai_support())
    assert run_out(job).status == "cancelled" and "Start a new run" in job.message


def test_connecting_a_model_leaves_imported_verdicts_current(project, configure):
    imported = imported_version(project, "outcome", "elsewhere", rubric="Theirs.")
    configure(**support())
    assert current_version(project, "outcome") == imported
    assert working_version(project, "outcome").rubric == "Theirs."
