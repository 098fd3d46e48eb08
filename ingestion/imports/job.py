"""Importing an uploaded file in the background."""

import threading
import time
from itertools import islice

from django.db import transaction

from ingestion.imports.importer import FileReport, Importer
from ingestion.imports.mapping import FieldMapping
from ingestion.imports.models import Upload, UploadBlock
from ingestion.imports.uploads import NO_LONGER_KEPT, open_upload
from ingestion.readers.files import read_file
from ingestion.readers.options import ReadOptions
from ingestion.rows import batches
from jobs.models import Job, Status
from jobs.runner import Outcome, carry_on, finish, start_job
from tenancy.errors import Conflict, Refused
from tenancy.models import Member, Project

KIND = "import_file"
STEP_SECONDS = 2.0
IDLE_SECONDS = 60


@transaction.atomic
def start_import(project: Project, upload: Upload, mapping: FieldMapping, *, actor: Member | None) -> Job:
    """Asking again gives the same job. One that failed or was cancelled starts afresh."""
    project.check_open()
    mapping.check(project)
    upload.refresh_from_db(from_queryset=Upload.objects.select_for_update(of=["self"]))
    if upload.job and upload.job.status not in (Status.FAILED, Status.CANCELLED):
        if upload.mapping != mapping.model_dump():
            raise Conflict(
                f"{upload.name} has been started with another mapping. Upload it again to change that."
            )
        return upload.job
    if not UploadBlock.objects.filter(upload=upload).exists():
        raise Conflict(NO_LONGER_KEPT)
    upload.job = job = start_job(project, KIND, actor=actor)
    upload.mapping, upload.report = mapping.model_dump(), None
    upload.save(update_fields=["job", "mapping", "report"])
    return job


class _Reader:
    """Gzip and workbooks can be read only from the start, so a worker keeps its place from step to step."""

    idle: dict[int, "_Reader"] = {}

    def __init__(self, upload: Upload, options: ReadOptions) -> None:
        self.source = open_upload(upload)
        self.rows = read_file(self.source, upload.name, options)
        self.taken = 0
        self.timer: threading.Timer | None = None

    @classmethod
    def at(cls, row: int, job: Job, upload: Upload, options: ReadOptions) -> "_Reader":
        reader = cls.idle.pop(job.pk, None) or cls(upload, options)
        if reader.timer:
            reader.timer.cancel()
        if reader.taken > row:  # PostgreSQL crashed before the last batches were on disk.
            reader = cls(upload, options)
        # Rows that other workers have taken meanwhile.
        for _ in islice(reader.rows, row - reader.taken):
            pass
        return reader

    def keep(self, job: Job, taken: int) -> None:
        self.taken, self.idle[job.pk] = taken, self
        self.timer = threading.Timer(IDLE_SECONDS, self.idle.pop, [job.pk, None])
        self.timer.daemon = True
        self.timer.start()


def import_step(job: Job) -> Outcome:
    upload = Upload.objects.filter(job=job).first()
    if upload is None:
        raise Refused("The file has been discarded, or its import has been started again.")
    if job.state.get("read"):
        return finish()
    saved = FileReport.model_validate(upload.report) if upload.report else None
    importer = Importer(job.project, FieldMapping.model_validate(upload.mapping), saved)
    report, began = importer.report, time.monotonic()
    reader = _Reader.at(report.rows, job, upload, importer.options)
    # A step works for at least as long as it took to find its place, so that the whole stays linear.
    deadline = time.monotonic() + max(STEP_SECONDS, time.monotonic() - began)
    for batch in batches(reader.rows):
        with transaction.atomic():
            importer.take(batch)
            Upload.objects.filter(pk=upload.pk, job=job).update(report=report.model_dump())
        if time.monotonic() >= deadline:
            reader.keep(job, report.rows)
            job.done = report.rows
            job.total = max(job.done + 1, job.done * upload.size // max(1, reader.source.tell()))
            return carry_on()
    if not report.rows:
        raise Refused(f"{upload.name} has no rows.")
    if report.nothing_fitted:
        raise Refused("No row could be imported.")
    job.done = job.total = report.rows
    with transaction.atomic():
        UploadBlock.objects.filter(upload=upload).delete()
        report.log(job.project, job.started_by, upload.name)
        # If the worker dies now, the step that runs again must not look for the file.
        job.state["read"] = True
        job.save(update_fields=["state", "done", "total"])
    return finish()
