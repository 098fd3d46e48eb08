import io
import json

import pytest
import yaml
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.models import Item
from annotation.settings import TaskSettings
from ingestion.projects.apply import apply_project_text, read_project_file
from judging.models import Connection
from tenancy.errors import Refused
from tenancy.models import Organisation
from tenancy.scopes import unsafe_open_project
from tenancy.yaml_text import read_yaml, write_yaml
from tests.public_data import FOLDER, needs_public_data

SCHEME = "annotation_schemes:\n  - {annotation_type: radio, name: ok, description: Fine, labels: [yes, no]}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def load(path):
    out = io.StringIO()
    call_command("load_project", path, org="acme", project="loaded", stdout=out, stderr=out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("[yes, no, On, off, y]", ["yes", "no", "On", "off", "y"]),
        ("[007, 12:30, 2026-01-02, .nan, +1]", ["007", "12:30", "2026-01-02", ".nan", "+1"]),
        ("[true, False, null, 5, -0.5, 1e-3, 10_000, '5']", [True, False, None, 5, -0.5, 0.001, 10_000, "5"]),
        ("{1: one, no: two}", {"1": "one", "no": "two"}),
        ("[&a {x: 1, y: 2}, {<<: *a, y: 3}]", [{"x": 1, "y": 2}, {"x": 1, "y": 3}]),
        ("{x: 1, x: 1}", {"x": 1}),
        ('"a\\0b"', "a\ufffdb"),
    ],
)
def test_yaml_means_what_was_typed(typed, meant):
    assert read_yaml(f"key: {typed}") == {"key": meant}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_windows_saves_it(encoding):
    assert read_yaml("name: Café\r\nlist:\r\n  - a\r\n".encode(encoding)) == {"name": "Café", "list": ["a"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("triage:\n  order: asc\n  order: desc", "triage.order, line 3: it is also set on line 2"),
        ("a:\n\tb: 1", "line 2.*spaces, not tabs"),
        ("description: Verdict: good", "line 1.*quotes"),
        ("- {description: Is it right?, name: a}", "line 1.*quotes"),
        ("a: !!python/object/apply:int []", "tag"),
        ("a: &a [*a]", "contains itself"),
        ("a: " + "[" * 100_000, "nested"),
        (BOMB, "aliases"),
        ("a:\xa01\nb: 2", "no-break spaces"),
        ("```yaml\na: 1\n```", "Remove the ```"),
        ("- a", "keys and values"),
        ("", "keys and values"),
        (b"name: caf\xe9", "UTF-8"),
        ("#" * 2_000_000, "larger than 1 MB"),
    ],
    ids=range(14),
)
def test_bad_yaml_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refused, match=cause):
        read_project_file(text)


_words = st.text("ayesno01.:-_e ~#'é\n", max_size=6) | st.sampled_from(["1e3", "null", "1e-07", "<<"])


@settings(max_examples=200)
@given(st.dictionaries(_words, _words | st.integers() | st.floats(allow_nan=False, allow_infinity=False)))
def test_settings_survive_being_shown_and_pasted_back(values):
    assert read_yaml(write_yaml({"key": values})) == {"key": values}


def test_a_tenant_reaches_no_file_and_no_environment(project, tmp_path, monkeypatch):
    (tmp_path / "data.jsonl").write_text('{"id": "a"}')
    warnings = apply_project_text(project, f"{SCHEME}data_files: [{tmp_path}/data.jsonl]", actor=None)
    assert TaskSettings.of(project).scheme("ok").categories == ("yes", "no")
    assert any("only load_project" in warning for warning in warnings)
    assert not Item.objects.exists()

    monkeypatch.setenv("OPERATORS_KEY", "hidden")
    judge = "ai_support: {endpoint_type: openai, ai_config: {model: m, base_url: 'http://127.0.0.1:1', api_key: '${OPERATORS_KEY}'}}"  # noqa: E501
    try:
        said = " ".join(apply_project_text(project, SCHEME + judge, actor=None))
    except Refused as refusal:
        said = str(refusal)
    assert "${OPERATORS_KEY} has no value" in said


def test_the_page_keeps_a_mistaken_file_and_notices_other_changes(project, person, configure):
    client, url = person("manager").client, project.url("project-file")
    assert yaml.safe_load(client.get(f"{url}?download=1").content) == project.config
    opened = {"revision": str(project.config_revision)}
    mistaken = client.post(url, opened | {"text": "audit: {share: lots}"})
    assert mistaken.status_code == 422
    assert "audit.share" in mistaken.text and "share: lots" in mistaken.text

    configure(random_seed=5)
    assert "have changed since" in client.post(url, opened | {"text": SCHEME}).text
    assert client.post(url, {"revision": str(project.config_revision), "text": SCHEME}).status_code == 302
    assert "back to their defaults: random_seed" in client.get(url).text
    assert "random_seed" not in person("manager").api.get(project.url("api-project-file")).json()["text"]


def test_the_shown_file_has_no_key_and_pasting_it_back_keeps_the_key(project, person, configure):
    model = {"model": "m", "base_url": "http://127.0.0.1:1/v1", "api_key": "sk-hidden"}
    configure(ai_support={"enabled": True, "endpoint_type": "openai", "ai_config": model})
    api, before = person("manager").api, project.config
    text = api.get(project.url("api-project-file")).json()["text"]
    assert "127.0.0.1" in text and "sk-hidden" not in text
    assert api.put(project.url("api-project-file"), {"text": text}).json()["warnings"] == []
    project.refresh_from_db()
    assert (project.config, Connection.objects.get().api_key) == (before, "sk-hidden")


def test_load_project_reads_files_warns_and_repeats(db, tmp_path):
    (tmp_path / "task/data/more").mkdir(parents=True)
    (tmp_path / "task/data/a.csv").write_bytes("key;body\r\n1;café\r\n;no id\r\n".encode("cp1252"))
    (tmp_path / "task/data/more/b.json").write_text(json.dumps([{"key": 2, "body": "tea"}]))
    (tmp_path / "task/data/more/._b.json").write_bytes(b"\x00\x05")
    (config := tmp_path / "config.yaml").write_text(
        f"{SCHEME}annotation_task_name: Drinks\ntask_dir: task\ndata_directory: data/more\n"
        "data_files: [{path: data\\a.csv, encoding: cp1252}]\n"
        "item_properties: {id_key: key, text_key: body}\n"
        "user_config: {allow_all_users: true}\nport: 8000\n"
    )
    said = load(config)
    for words in ("user_config.allow_all_users is not", "port is not", "Row 3: The id, 'key', is empty"):
        assert words in said
    assert load(config).count("0 new, 0 updated, 1 unchanged") == 2
    with unsafe_open_project(slug="loaded") as project:
        assert project.name == "Drinks"
        assert dict(Item.objects.values_list("external_id", "title")) == {"1": "café", "2": "tea"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("data_files: [gone.json]", r"data_files\[0\]: there is no file"), ("audit: {share: 2}", "audit.share")],
)
def test_a_mistake_creates_nothing(db, tmp_path, text, cause):
    (config := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(CommandError, match=cause):
        load(config)
    assert not Organisation.objects.exists()


def test_a_file_in_which_no_row_fits_is_an_error(db, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"uid": 1}')
    (config := tmp_path / "config.yaml").write_text("data_files: a.jsonl")
    with pytest.raises(CommandError, match="Did you mean 'uid'"):
        load(config)


@needs_public_data
def test_real_traces_load_with_tool_errors_first(db, monkeypatch):
    monkeypatch.setenv("JUDGE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("JUDGE_KEY", "unused")
    said = load(FOLDER / "agent_search.yaml")
    assert "250 new" in said and "Warning" not in said
    with unsafe_open_project(slug="loaded"):
        rules = list(Item.objects.order_by("position", "pk").values_list("rule", flat=True)[:5])
    assert rules == ["Tool error"] * 4 + ["Long search"]


def test_the_command_ends_with_the_projects_address(db, tmp_path):
    (path := tmp_path / "config.yaml").write_text("annotation_task_name: Loaded")
    said = load(path)
    with unsafe_open_project(slug="loaded") as project:
        assert said.endswith(f"Loaded is at {project.url('overview')}\n")


def test_parsing_stops_at_the_limit_of_values(monkeypatch):
    monkeypatch.setattr("tenancy.yaml_text.MAX_VALUES", 10)
    assert len(read_yaml(str(dict.fromkeys("abcdefghi", 1)))) == 9
    # The mistake at its end is never reached.
    with pytest.raises(Refused, match="more than 10 values"):
        read_yaml("- 1\n" * 20 + "\t")
