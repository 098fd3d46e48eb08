"""API keys. Only a hash is stored, so a key can be shown just once."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from django.db import transaction
from django.utils import timezone

from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.models import ApiKey, Member, Project
from tenancy.roles import Role

if TYPE_CHECKING:
    from tenancy.access import Access

LONGEST_LIFE = timedelta(days=36_525)
KEY_ROLES = (Role.MANAGER, Role.ANNOTATOR, Role.VIEWER, Role.INGEST)
PREFIX_LENGTH = 12


def digest_of(token: str) -> str:
    # A key is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@transaction.atomic
def create_key(
    project: Project,
    role: str,
    *,
    member: Member | None = None,
    name: str = "",
    expires_at: datetime | None = None,
    actor: Member | None = None,
) -> tuple[ApiKey, str]:
    """A new key and its secret text. Without a member the key acts under a name of its own."""
    if role not in KEY_ROLES:
        raise Refused(f"A key's role is one of {', '.join(KEY_ROLES)}, not {role!r}.")
    if member is not None and not member.is_active:
        raise Refused(f"{member.name} has been removed from {project.organisation.name}.")
    token = f"assay_{secrets.token_hex(32)}"
    prefix = token[:PREFIX_LENGTH]
    if member is None:
        member = Member.objects.create(organisation=project.organisation, name=f"key {token[6:16]}")
    key = ApiKey.objects.create(
        project=project,
        member=member,
        role=role,
        name=name,
        prefix=prefix,
        digest=digest_of(token),
        expires_at=expires_at,
    )
    log_activity(project, actor, "key.created", f"Created the {role} key {prefix}… for {member.name}")
    return key, token


def issue_key(
    access: "Access", role: str, name: str, expires_at: datetime | None = None
) -> tuple[ApiKey, str]:
    """A key that a manager asks for. It ends with their access, unless it only sends traces."""
    if expires_at and not timezone.now() < expires_at < timezone.now() + LONGEST_LIFE:
        raise Refused("expires_at should be in the future, and within 100 years.")
    member = None if role == Role.INGEST else access.member
    return create_key(
        access.project, role, member=member, name=name, expires_at=expires_at, actor=access.member
    )


def revoke_key(key: ApiKey, *, actor: Member | None) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        log_activity(key.project, actor, "key.revoked", f"Revoked the {key.role} key {key.prefix}…")
