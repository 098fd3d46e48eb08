"""The activity log: who changed what."""

from tenancy.models import Activity, Member, Organisation, Project


def log_activity(where: Project | Organisation, actor: Member | None, action: str, summary: str) -> None:
    """`action` is "subject.verb", such as "rules.changed". No actor means the operator or Assay itself."""
    project = where if isinstance(where, Project) else None
    Activity.objects.create(
        organisation_id=project.organisation_id if project else where.pk,
        project=project,
        actor=actor.name if actor else "",
        action=action,
        summary=summary,
    )
