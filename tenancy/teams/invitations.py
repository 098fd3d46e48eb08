"""Bringing someone in by a link."""

import logging
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django_scopes import scopes_disabled

from tenancy.access import CURRENT_PROJECT, Access
from tenancy.activity import log_activity
from tenancy.errors import NotFound, Refused, TooManyRequests
from tenancy.keys import digest_of
from tenancy.members import member_for_user
from tenancy.models import Activity, ApiKey, Invitation, Member, ProjectRole, User
from tenancy.roles import PERMISSIONS, Role
from tenancy.teams.membership import check_role, organisation_roles

logger = logging.getLogger(__name__)

LIFETIME = timedelta(days=7)
MAX_PER_DAY = 500
IN_SESSION = "invitation"
ACCEPTED = "accepted invitation"
SPENT = "This invitation has been used, has expired or was withdrawn. Ask for a new one."


@dataclass(frozen=True)
class Sent:
    invitation: Invitation
    link: str
    emailed: bool


def imported_annotators() -> QuerySet[Member]:
    """Those whose labels in this project someone could carry on."""
    with scopes_disabled():
        keys = ApiKey.objects.filter(revoked_at=None).values("member_id")
    return Member.objects.filter(user=None, is_active=True).exclude(pk__in=keys).order_by("name")


def invite(
    request: HttpRequest,
    access: Access,
    role: str,
    *,
    everywhere: bool,
    email: str = "",
    member: Member | None = None,
) -> Sent:
    check_role(access, role, everywhere=everywhere)
    organisation = access.project.organisation
    try:
        if email:
            validate_email(email)
    except ValidationError:
        raise Refused(f"{email[:100]!r} is not an email address.") from None
    today = Activity.objects.filter(
        action="member.invited", created_at__gt=timezone.now() - timedelta(days=1)
    )
    if today.count() >= MAX_PER_DAY:
        raise TooManyRequests(f"An organisation can make {MAX_PER_DAY} invitations a day.")
    token = secrets.token_urlsafe(32)
    invitation = Invitation.objects.create(
        organisation=organisation,
        project=None if everywhere else access.project,
        role=role,
        email=email[:254],
        member=member,
        digest=digest_of(token),
        invited_by=access.member,
        expires_at=timezone.now() + LIFETIME,
    )
    where = organisation if everywhere else access.project
    log_activity(where, access.member, "member.invited", f"Invited {email or 'someone by link'} as {role}")
    path = reverse("invitation", args=[token])
    link = f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else request.build_absolute_uri(path)
    return Sent(invitation, link, bool(email) and settings.EMAIL_CONFIGURED and _email(invitation, link))


def _email(invitation: Invitation, link: str) -> bool:
    where = " ".join(str(invitation.project or invitation.organisation).split())
    body = (
        f"{invitation.invited_by.name} invites you to {where} on Assay, as {invitation.role}.\n\n{link}\n\n"
        f"The link works once, for {LIFETIME.days} days."
    )
    try:
        return bool(send_mail(f"[Assay] Join {where}", body, None, [invitation.email]))
    except OSError as error:
        logger.warning("An invitation could not be emailed: %s", error)
        return False


def pending(access: Access) -> QuerySet[Invitation]:
    everywhere = Q(project=None, role__in=organisation_roles(access))
    return Invitation.objects.filter(Q(project=access.project) | everywhere, expires_at__gt=timezone.now())


def withdraw(access: Access, invitation: Invitation) -> None:
    where = invitation.project or access.project.organisation
    log_activity(
        where, access.member, "member.uninvited", f"Withdrew the invitation of {invitation.email or 'a link'}"
    )
    invitation.delete()


def find_invitation(token: str) -> Invitation | None:
    with scopes_disabled():
        valid = Invitation.objects.filter(digest=digest_of(token), expires_at__gt=timezone.now())
        valid = valid.exclude(invited_by__user__is_active=False)
        return valid.select_related("organisation", "project", "invited_by", "member").first()


def invitation_in_session(request: HttpRequest) -> Invitation | None:
    token = request.session.get(IN_SESSION)
    return find_invitation(token) if token else None


@transaction.atomic
def accept(request: HttpRequest, invitation: Invitation, user: User) -> None:
    """Give the user the invitation's role, unless they already have one that allows all that it does."""
    with scopes_disabled():
        if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
            raise NotFound(SPENT)
        organisation, project, role = invitation.organisation, invitation.project, invitation.role
        if invitation.member and not Member.objects.filter(organisation=organisation, user=user).exists():
            Member.objects.filter(pk=invitation.member.pk, user=None).update(user=user)
        member = member_for_user(organisation, user)
        own = ProjectRole.objects.filter(project=project, member=member).first() if project else None
        if not PERMISSIONS[role] <= PERMISSIONS.get(own.role if own else member.role, frozenset()):
            if project:
                ProjectRole.objects.update_or_create(project=project, member=member, defaults={"role": role})
            else:
                member.role = role
        if member.role == Role.OWNER:
            member.project_roles.all().delete()
        member.is_active = True
        member.save(update_fields=["role", "is_active"])
    log_activity(project or organisation, member, "member.joined", f"{member.name} joined as {role}")
    request.session[ACCEPTED] = request.session.pop(IN_SESSION, None)
    if project:
        request.session[CURRENT_PROJECT] = [organisation.slug, project.slug]


def accept_on_sign_up(request: HttpRequest, user: User, **_: Any) -> None:
    """The invitation opened sign-up, so signing up spends it."""
    if invitation := invitation_in_session(request):
        accept(request, invitation, user)
