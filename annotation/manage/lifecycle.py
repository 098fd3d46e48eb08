"""Archiving, restoring and deleting a project."""

from django.db import transaction
from django.utils import timezone

from annotation.items import delete_items
from annotation.leases import release
from annotation.manage.actions import DELETED_AT_ONCE
from annotation.models import Assignment, Item
from jobs.models import UNFINISHED, Job
from jobs.runner import Outcome, cancel_job, carry_on, finish, follow_archiving, start_job
from tenancy.access import Access
from tenancy.activity import log_activity
from tenancy.errors import Conflict, Refused
from tenancy.models import Project

DELETION = "delete-project"


def deletion_job() -> Job | None:
    return Job.objects.filter(kind=DELETION, status__in=UNFINISHED).first()


def set_archived(access: Access, archived: bool) -> None:
    """An archived project can be read and exported, takes no traces and no labels, and calls no model."""
    project = access.project
    if not archived and deletion_job():
        raise Conflict("The project is being deleted. Cancel that first.")
    if archived == bool(project.archived_at):
        return
    project.archived_at = timezone.now() if archived else None
    project.save(update_fields=["archived_at"])
    verb = "archived" if archived else "restored"
    log_activity(project, access.member, f"project.{verb}", f"{verb.capitalize()} the project {project.name}")
    release(Assignment.objects.all())
    follow_archiving(project)


def delete_project(access: Access, confirmation: str) -> Job | None:
    """Delete a small project at once, and a large one by the job that is returned."""
    project = access.project
    if confirmation.strip() != project.slug:
        raise Refused(f"To delete the project, type its short name, {project.slug}.")
    set_archived(access, True)
    for job in Job.objects.filter(status__in=UNFINISHED).exclude(kind=DELETION):
        cancel_job(job)
    log_activity(project, access.member, "project.deleted", f"Deleted the project {project.name}")
    if _delete_some(project) is None:
        return None
    return start_job(project, DELETION, key="project", total=Item.objects.count(), actor=access.member)


def deletion_step(job: Job) -> Outcome:
    deleted = _delete_some(job.project)
    job.done += deleted or 0
    return finish() if deleted is None else carry_on()


@transaction.atomic
def _delete_some(project: Project) -> int | None:
    """How many items went, or None when they were the last and the project went with them."""
    deleted = delete_items(
        project, Item.objects.order_by("pk").values_list("pk", flat=True)[:DELETED_AT_ONCE]
    )
    if Item.objects.exists():
        return deleted
    Project.objects.filter(pk=project.pk).delete()
    return None
