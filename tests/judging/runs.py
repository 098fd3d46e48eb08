"""Small steps that the tests of runs share."""

from annotation.items import NewItem, store_items
from annotation.labels import NewLabel, import_labels
from jobs.models import Status
from jobs.runner import advance
from judging.models import Throttle
from judging.runs.start import start_run
from judging.versions import working_version
from tenancy.models import Member


def add_items(project, count, *, label="success", start=0, data=lambda n: {"text": f"Task {n}."}):
    """Items t0, t1... with this label, or none. Returns their primary keys."""
    ids = store_items(project, [NewItem(f"t{n}", data(n)) for n in range(start, start + count)]).ids
    if label:
        member, _ = Member.objects.get_or_create(organisation=project.organisation, name="annotator-0")
        import_labels(project, [NewLabel(item, member.pk, {"outcome": label}) for item in ids.values()])
    return list(ids.values())


def start(project, **options):
    return start_run(project, [working_version(project, "outcome")], **options)


def take_step(job):
    advance(job.pk, job.turn)
    job.refresh_from_db()
    assert not job.failures, "The step raised; see the log."
    return job


def run_out(job):
    """Steps until the job stops, as if every wait had passed."""
    job.refresh_from_db()
    for _ in range(200):
        if job.status != Status.RUNNING:
            return job
        Throttle.objects.update(resume_at=job.created_at)
        take_step(job)
    raise AssertionError(f"Still running: {job.message}")


def run(project, **options):
    return run_out(start(project, **options))
