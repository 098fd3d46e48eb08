"""Creating projects."""

import re

from django.db import transaction
from django_scopes import scope

from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.models import Member, Organisation, Project

_SLUG = re.compile(r"[A-Za-z0-9_-]{1,50}")


def check_slug(slug: str, what: str) -> str:
    if not _SLUG.fullmatch(slug):
        raise Refused(f"The {what}'s short name {slug!r} may have only letters, digits, - and _, at most 50.")
    return slug


def ensure_organisation(slug: str, name: str = "") -> Organisation:
    check_slug(slug, "organisation")
    return Organisation.objects.get_or_create(slug=slug, defaults={"name": name or slug})[0]


@transaction.atomic
def ensure_project(
    organisation: Organisation, slug: str, name: str = "", *, actor: Member | None = None
) -> Project:
    check_slug(slug, "project")
    with scope(organisation=organisation.pk):
        project, created = Project.objects.get_or_create(
            organisation=organisation, slug=slug, defaults={"name": (name or slug)[:200]}
        )
    project.organisation = organisation
    if created:
        log_activity(project, actor, "project.created", f"Created the project {project.name}")
    return project
