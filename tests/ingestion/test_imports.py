import gzip
import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction
from django.utils import timezone

from annotation.items import payloads
from annotation.models import Gold, Item, Label
from ingestion import rows
from ingestion.imports import job as import_job
from ingestion.imports.importer import Importer
from ingestion.imports.models import Upload, UploadBlock
from ingestion.imports.uploads import forget_old_files, open_upload, receive
from jobs.models import Job
from jobs.runner import advance, resume_job
from judging.models import Prediction
from tenancy.models import Activity
from tests.ingestion.test_readers import CLEAN, FORMS
from tests.public_data import FOLDER, needs_public_data

SHEET = (
    "Trace ID;Question;Human label;GPT verdict;Sure;Why;Internal\r\n"
    "t1;Where is it?;Success;failure;0,75;It never looked.;x\r\n"
    "t2;Refund me;;success;1;Done.;x\r\n"
    "t3;Cancel it;sucess;N/A;;;x\r\n"
    ";No id;success;success;1;;x\r\n"
)


def stored():
    return [data for _, (_, data) in sorted(payloads(Item.objects.values_list("pk", flat=True)).items())]


@pytest.fixture
def api(person):
    return person("manager").api


@pytest.fixture
def upload(project, api):
    def upload(content, name="data.csv"):
        reply = api.post(f"{project.url('api-imports')}?name={name}", content, "application/octet-stream")
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    return upload


@pytest.fixture
def start(project, api):
    return lambda pk, **mapping: api.post(project.url("api-import-start", pk), mapping)


@pytest.fixture
def state(project, api):
    return lambda pk: api.get(project.url("api-import", pk)).json()


@pytest.fixture
def command(project, tmp_path):
    def command(content, *options, name="data.csv"):
        (path := tmp_path / name).write_text(content)
        call_command(
            "import_file", path, *options, org="acme", project="agent", stdout=(out := io.StringIO())
        )
        return out.getvalue()

    return command


@pytest.mark.parametrize("name", ["decimal commas.csv", "book.xlsx", "data.parquet", "powershell.json"])
def test_an_upload_is_previewed_imported_and_then_dropped(
    project, api, upload, start, state, drain_jobs, name
):
    content = FORMS[name].encode() if isinstance(FORMS[name], str) else FORMS[name]
    pk = upload(gzip.compress(content), f"{name}.gz")
    preview = api.get(project.url("api-import-preview", pk)).json()
    assert [column["name"] for column in preview["columns"]] == list(CLEAN[0])
    assert not Item.objects.exists()
    assert start(pk, **preview["suggested"]).status_code == 202
    drain_jobs()
    assert stored() == CLEAN
    assert (state(pk)["job"]["status"], state(pk)["report"]["items"]["created"]) == ("done", 3)
    assert not UploadBlock.objects.exists()
    assert Activity.objects.filter(action="file.imported").count() == 1


def test_blocks_of_any_size_read_as_one_file(project):
    file = open_upload(receive(project, "x", [b"ab", b"c" * 70_000, b"def"], actor=None))
    assert file.read() == b"ab" + b"c" * 70_000 + b"def"
    file.seek(-4, io.SEEK_END)
    assert file.read(3) == b"cde"


def test_columns_become_labels_and_verdicts_and_leave_the_payload(command):
    options = [
        *("--id", "trace_id", "--rename", "question=text", "--drop", "Internal"),
        *("--label", "Human label=outcome:annotator-1", "--verdict", "GPT verdict=outcome:gpt"),
        *("--confidence-column", "Sure", "--reasoning-column", "Why"),
    ]
    said = command(SHEET, *options)
    assert "Row 4: outcome: 'sucess'" in said and "Row 5: The id, 'trace_id', is empty" in said
    assert stored()[0] == {"trace_id": "t1", "text": "Where is it?"}
    assert list(Label.objects.values_list("annotator__name", "answers")) == [
        ("annotator-1", {"outcome": "success"})
    ]
    assert list(
        Prediction.objects.order_by("item").values_list("version__judge", "value", "confidence", "reasoning")
    ) == [
        ("gpt", "failure", 0.75, "It never looked."),
        ("gpt", "success", 1, "Done."),
    ]
    assert command(SHEET, *options).count("0 new, 0 updated") == 3


def test_a_file_of_labels_alone_makes_no_empty_items(command):
    command("id,text\n1,one\n")
    said = command(
        "id,who,answer\n1,annotator-1,success\n1,annotator-2,success\n9,annotator-1,failure\n",
        *("--label", "answer=outcome", "--annotator-column", "who", "--saw-verdict"),
    )
    assert "Row 4: There is no item '9'" in said
    assert stored() == [{"id": "1", "text": "one"}]
    assert list(Label.objects.values_list("blind", flat=True)) == [False, False]


def test_answers_left_by_an_earlier_import_are_taken_out(command):
    command(sheet := "id,text,said\n1,one,success\n")
    command(sheet, "--label", "said=outcome")
    assert stored() == [{"id": "1", "text": "one"}]


def test_headings_in_another_case_still_meet_the_rules(configure, command):
    rule = {"name": "Slow", "priority": 5, "when": {"any": [{"field": "latency_s", "gt": 2}]}}
    configure(triage={"enabled": True, "rules": [rule]})
    command("ID;Latency S\na;2,5\nb;1,5\n")
    assert dict(Item.objects.values_list("external_id", "rule")) == {"a": "Slow", "b": ""}


def test_items_that_would_show_nothing_earn_a_warning(configure, command):
    configure(instance_display={"fields": ["messages"]})
    assert "would see nothing" in command("id,chat\n1,Hello\n")
    assert "would see nothing" not in command("id,chat\n2,Hello\n", "--rename", "chat=messages")


def test_made_ids_are_the_same_every_time(command):
    command("text\none\ntwo\n", "--make-ids")
    assert "1 new, 0 updated, 2 unchanged" in command("text\ntwo\nthree\none\n", "--make-ids")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--label", "b=result"], "no scheme 'result'"),
        (["--rename", "b=text"], "would overwrite 'text'"),
        (["--label", "b=outcome:x", "--label", "text=outcome:x"], "its own annotator"),
        (["--label", "c=outcome"], "no column 'c'"),
        (["--encoding", "klingon"], "not a text encoding"),
    ],
)
def test_a_mistaken_mapping_stores_nothing(command, options, cause):
    with pytest.raises(CommandError, match=cause):
        command("id,text,b\n1,one,success\n", *options)
    assert not Item.objects.exists()


@needs_public_data
def test_nested_labels_and_verdicts_of_real_traces(project, configure):
    configure(
        annotation_schemes=[{"annotation_type": "radio", "name": "outcome", "labels": ["success", "failure"]}]
    )
    options = ["--label", "human=outcome", "--verdict", "judges.gpt-5.2-thinking=outcome:gpt-5.2"]
    path = FOLDER / "agent_search.jsonl"
    call_command("import_file", path, *options, org="acme", project="agent", stdout=io.StringIO())
    gold = dict(Gold.objects.values_list("item", "value"))
    agree = [gold[item] == value for item, value in Prediction.objects.values_list("item", "value")]
    assert (len(agree), sum(agree)) == (250, 215)
    assert "human" not in stored()[0] and "gpt-5.2-thinking" not in stored()[0]["judges"]


def test_workers_take_turns_and_one_fails_yet_each_row_counts_once(
    upload, start, state, drain_jobs, monkeypatch
):
    monkeypatch.setattr(rows, "BATCH_ROWS", 10)
    monkeypatch.setattr(import_job, "STEP_SECONDS", 0)
    lines = [json.dumps({"id": number}) if number % 25 else "broken" for number in range(1, 101)]
    pk = upload(gzip.compress("\n".join(lines).encode()), "data.jsonl.gz")
    job = Job.objects.get(pk=start(pk).json()["job"]["id"])

    def step():
        advance(job.pk, job.turn)
        job.refresh_from_db()

    step()
    assert 0 < job.done < 100 and job.total > job.done
    first_worker = dict(import_job._Reader.idle)
    import_job._Reader.idle.clear()
    step()
    import_job._Reader.idle.update(first_worker)
    step()
    with monkeypatch.context() as failing:
        take = Importer.take
        failing.setattr(Importer, "take", lambda self, batch: (take(self, batch), 1 / 0))
        step()
    Job.objects.update(failures=0)
    drain_jobs()
    report = state(pk)["report"]["items"]
    assert (report["created"], report["unchanged"], Item.objects.count()) == (96, 0, 96)
    assert [each["row"] for each in report["rejected"]] == [25, 50, 75, 100]


def test_batches_that_a_crash_took_back_are_read_again(upload, start, drain_jobs, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_ROWS", 10)
    monkeypatch.setattr(import_job, "STEP_SECONDS", 0)
    pk = upload("\n".join(json.dumps({"id": number}) for number in range(30)).encode(), "data.jsonl")
    job = Job.objects.get(pk=start(pk).json()["job"]["id"])
    with transaction.atomic():
        import_job.import_step(job)
        transaction.set_rollback(True)
    drain_jobs()
    assert Item.objects.count() == 30


def test_starting_twice_is_one_job_and_a_failed_one_can_be_mapped_again(upload, start, state, drain_jobs):
    pk = upload(b"name,text\na,one\n")
    assert start(pk).json()["job"]["id"] == start(pk).json()["job"]["id"]
    assert start(pk, id_column="name").status_code == 409
    drain_jobs()
    assert state(pk)["job"]["status"] == "failed"
    failed = Job.objects.get(kind=import_job.KIND)
    start(pk, id_column="name")
    resume_job(failed)
    drain_jobs()
    assert (state(pk)["job"]["status"], state(pk)["report"]["items"]["created"]) == ("done", 1)


def test_uploads_count_against_storage_and_are_forgotten(project, api, upload):
    project.organisation.max_storage_mb = 1
    project.organisation.save()
    upload(bytes(700_000))
    assert api.post(project.url("api-imports"), bytes(700_000), "application/octet-stream").status_code == 507
    assert Upload.objects.count() == 1
    Upload.objects.update(created_at=timezone.now() - timedelta(days=3))
    forget_old_files()
    assert not UploadBlock.objects.exists()


def test_another_projects_upload_is_not_found(make_project, person, upload):
    pk, other = upload(b"id\n1\n"), make_project(slug="other")
    assert person("manager", other).api.get(other.url("api-import-preview", pk)).status_code == 404


def test_a_manager_uploads_maps_and_reads_the_result(project, person, tab, log_in, drain_jobs):
    log_in(tab, person("manager"))
    tab.goto(project.url("imports"))
    with tab.expect_file_chooser() as chooser:
        tab.get_by_text("Drop a file here").click()
    chooser.value.set_files({"name": "<b>.csv", "mimeType": "text/csv", "buffer": SHEET.encode()})
    assert tab.get_by_label("Use of Trace ID").input_value() == "id"
    assert tab.get_by_label("Use of Human label").input_value() == "label:outcome"
    tab.get_by_label("Whose answers Human label holds").fill("annotator-1")
    tab.get_by_label("Use of Question").select_option("id")
    tab.get_by_role("button", name="Start import").click()
    tab.get_by_text("are set as the id").wait_for()
    tab.get_by_label("Use of Question").select_option("field:text")
    tab.get_by_label("Use of Why").select_option("reasoning:outcome")
    tab.get_by_role("button", name="Start import").click()
    tab.get_by_text("You can leave this page").wait_for()
    drain_jobs()
    tab.get_by_text("Did you mean 'success'?").wait_for()
    assert tab.get_by_role("heading", name="<b>.csv").is_visible()
    assert Label.objects.get().annotator.name == "annotator-1"
    assert Prediction.objects.get(item__external_id="t1").reasoning == "It never looked."
