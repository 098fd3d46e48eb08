"""The example and the demo's study."""

import json
import shutil
from pathlib import Path

from django.core.management import call_command

from calibration.studies.models import Study
from ingestion.demo.load import load_demo
from judging.models import Prediction
from tenancy.scopes import project_scope, unsafe_open_project
from tenancy.yaml_text import read_yaml
from tests.fakes.llm import FakeModel
from tests.local_model import local_ai_support, needs_local_model

EXAMPLE = Path(__file__).parents[3] / "examples" / "sentiment"


def test_the_example_runs_without_a_key(db, person, drain_jobs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))
    where = {"org": "examples", "project": "sentiment"}
    with FakeModel(lambda call: "neutral", provider="ollama") as model:
        model.key = model.dialect.key_in({})
        config = Path("project.yaml")
        config.write_text(
            config.read_text().replace("type: ollama,", f"type: ollama, base_url: '{model.url}',")
        )
        call_command("load_project", "project.yaml", **where)
        assert "not supported" not in "".join(capsys.readouterr())
        with unsafe_open_project(slug="sentiment") as project:
            api = person("manager", project).api
            assert api.post("/judge_calibration/run").json()["warnings"] == []
            drain_jobs()
            api.post(project.url("api-labels"), Path("model_labels.jsonl").read_text())
            drain_jobs()
            call_command("write_study", **where)
            report = json.loads(Path("judge_calibration_output/report.json").read_text())
            assert (len(model.calls), report["schemas"]["sentiment"]["n_gold"]) == (36 * 2 * 3, 36)

            # The written file has the name of Potato's, whose samples are imported as verdicts.
            call_command("load_project", "project.yaml", **where)
            assert not Prediction.objects.exists()


def test_the_demo_has_a_finished_study_that_says_it_is_simulated(db, person):
    project, _ = load_demo("demo", "support-agent")
    with project_scope(project):
        study = Study.objects.get()
        assert study.report["recommendation"]["model"] == "simulated-large"
        assert study.report["methods"].startswith("All judges and raters in this study are simulated.")
        api = person("manager", project).api
        assert (
            api.post(project.url("api-study-judge", study.pk), {"model": "simulated-large"}).status_code
            == 409
        )


@needs_local_model
def test_a_real_model_answers_the_example(lab, configure):
    example = read_yaml((EXAMPLE / "project.yaml").read_text())
    support = local_ai_support(temperature=0.7, max_tokens=200)
    model = {"endpoint_type": support["endpoint_type"], **support["ai_config"]}
    configure(
        annotation_schemes=example["annotation_schemes"],
        instance_display=example["instance_display"],
        judge_calibration=example["judge_calibration"] | {"models": [model]},
    )
    lab.store([json.loads(line) for line in (EXAMPLE / "sentences.jsonl").read_text().splitlines()])
    lab.manager.api.post(lab.project.url("api-labels"), (EXAMPLE / "model_labels.jsonl").read_text())
    report = lab.report(lab.run(models=[model], k_samples=2, max_items=10))
    [usage], [scores] = report["ranking"], report["schemas"]["sentiment"]["per_model"].values()
    print(report["recommendation"]["text"], usage, report["warnings"])
    assert usage["calls"] == 20 and usage["abstention_rate"] < 0.5 and usage["seconds_per_call"] > 0
    assert scores["n"] + scores["n_abstained"] == 10
