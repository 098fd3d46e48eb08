"""Giving, changing and ending roles."""

from collections.abc import Callable

from django.db import transaction
from django.db.models import Q, QuerySet
from django_scopes import scopes_disabled

from tenancy.access import Access
from tenancy.activity import log_activity
from tenancy.errors import Conflict, Forbidden, Refused
from tenancy.keys import revoke_key
from tenancy.models import ApiKey, Invitation, Member, Organisation, Project, ProjectRole
from tenancy.roles import PERMISSIONS, Permission, Role

PROJECT_ROLES = (Role.MANAGER, Role.ANNOTATOR, Role.VIEWER)

# Called with a member and the ids of the projects in which they may no longer label.
reviewing_ended: list[Callable[[Member, list[int]], None]] = []


def organisation_roles(access: Access) -> tuple[Role, ...]:
    """The roles over the whole organisation that the caller may give and take. A key has one project only."""
    if not access.runs_organisation:
        return ()
    return (Role.OWNER, *PROJECT_ROLES) if access.role == Role.OWNER else PROJECT_ROLES


def check_role(access: Access, role: str, *, everywhere: bool) -> None:
    allowed = organisation_roles(access) if everywhere else PROJECT_ROLES
    if role not in (Role.OWNER, *PROJECT_ROLES) or (role == Role.OWNER and not everywhere):
        raise Refused(
            f"A role in one project is {', '.join(PROJECT_ROLES)}; an organisation also has owners."
        )
    if role not in allowed:
        raise Forbidden(f"You may not give or take the {role} role over the whole organisation.")


def people(access: Access) -> QuerySet[Member]:
    """The members with accounts that the caller manages: the organisation's, or else the project's."""
    members = Member.objects.filter(is_active=True, user__isnull=False).select_related("user")
    if organisation_roles(access):
        return members
    return members.filter(~Q(role="") | Q(pk__in=ProjectRole.objects.values("member_id")))


@transaction.atomic
def set_organisation_role(access: Access, member: Member, role: str) -> None:
    """An empty role leaves the member with the projects in which they have a role of their own."""
    _check_may_change(access, member)
    if role == member.role:
        return
    if role:
        check_role(access, role, everywhere=True)
    _keep_an_owner(member)
    member.role = role
    member.save(update_fields=["role"])
    if role == Role.OWNER:
        with scopes_disabled():
            member.project_roles.all().delete()
    summary = (
        f"Made {member.name} {role} in every project" if role else f"Limited {member.name} to chosen projects"
    )
    log_activity(access.project.organisation, access.member, "member.changed", summary)
    _enforce(member, access.member)


@transaction.atomic
def set_project_role(access: Access, member: Member, role: str) -> None:
    """An empty role leaves the member with their role in the organisation, if they have one."""
    if member.role == Role.OWNER:
        raise Conflict(f"{member.name} owns the organisation, and so manages every project.")
    if member.role == Role.MANAGER:
        _check_may_change(access, member)
    if role:
        check_role(access, role, everywhere=False)
        ProjectRole.objects.update_or_create(project=access.project, member=member, defaults={"role": role})
    else:
        ProjectRole.objects.filter(member=member).delete()
    summary = f"Made {member.name} {role}" if role else f"Ended {member.name}’s own role in the project"
    log_activity(access.project, access.member, "member.changed", summary)
    _enforce(member, access.member)


@transaction.atomic
def remove_member(access: Access, member: Member) -> None:
    """End someone's access, keys and leases in the whole organisation. Their labels stay."""
    _check_may_change(access, member)
    _keep_an_owner(member)
    member.role, member.is_active = "", False
    member.save(update_fields=["role", "is_active"])
    with scopes_disabled():
        member.project_roles.all().delete()
    log_activity(access.project.organisation, access.member, "member.removed", f"Removed {member.name}")
    _enforce(member, access.member)


def _check_may_change(access: Access, member: Member) -> None:
    # Two owners who demote each other at once must not both succeed.
    Organisation.objects.select_for_update(no_key=True).get(pk=member.organisation_id)
    member.refresh_from_db(fields=["role"])
    check_role(access, member.role or Role.VIEWER, everywhere=True)


def _keep_an_owner(leaving: Member) -> None:
    others = Member.objects.filter(role=Role.OWNER, is_active=True, user__isnull=False).exclude(pk=leaving.pk)
    if leaving.role == Role.OWNER and not others.exists():
        raise Conflict(f"{leaving.name} is the only owner. Make someone else an owner first.")


def _enforce(member: Member, actor: Member) -> None:
    """Take away the keys, invitations and leases that the member's roles no longer cover."""
    with scopes_disabled():
        own = dict(member.project_roles.values_list("project_id", "role"))
        projects = Project.objects.filter(organisation=member.organisation_id).values_list("pk", flat=True)
        may = {project: PERMISSIONS.get(own.get(project, member.role), frozenset()) for project in projects}
        for key in ApiKey.objects.filter(member=member, revoked_at=None).select_related("project"):
            if not PERMISSIONS[key.role] <= may[key.project_id]:
                revoke_key(key, actor=actor)
        everywhere = PERMISSIONS.get(member.role, frozenset())
        for invitation in Invitation.objects.filter(invited_by=member):
            needed = Permission.OWN if invitation.role == Role.OWNER else Permission.MANAGE
            if needed not in (may[invitation.project_id] if invitation.project_id else everywhere):
                invitation.delete()
    for listener in reviewing_ended:
        listener(member, [project for project in may if Permission.REVIEW not in may[project]])
