"""What one user can see across projects and organisations, for the admin's lists."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django_scopes import scope, scopes_disabled

from tenancy.access import projects_of
from tenancy.models import Organisation, Project, User
from tenancy.roles import PERMISSIONS, Permission
from tenancy.sql import fetch

SWITCHER_LENGTH = 12
_ROLES = "SELECT organisation_id, role FROM tenancy_member WHERE user_id = %s AND is_active"
_OPERATOR = (
    ("Organisations and limits", "admin:tenancy_organisation_changelist", "domain"),
    ("Accounts", "admin:tenancy_user_changelist", "manage_accounts"),
    ("Allowed addresses", "admin:tenancy_allowedaddress_changelist", "lan"),
)


@dataclass(frozen=True)
class Reach:
    user: User
    projects: list[tuple[Project, str]]
    # By organisation id.
    roles: dict[int, str]

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        if not hasattr(request, "reach"):
            user = request.user
            assert isinstance(user, User)
            roles = dict(fetch(_ROLES, [user.pk], prepared=True))
            request.reach = cls(user, projects_of(user), roles)  # type: ignore[attr-defined]
        return request.reach  # type: ignore[attr-defined]

    def projects_where(self, permission: Permission) -> list[Project]:
        return [project for project, role in self.projects if permission in PERMISSIONS[role]]

    def organisations_where(self, permission: Permission) -> list[int]:
        """Those in which the user's role over the whole organisation has the permission."""
        return [pk for pk, role in self.roles.items() if permission in PERMISSIONS.get(role, ())]

    def organisations_run(self) -> QuerySet[Organisation]:
        everything = Organisation.objects.order_by("name")
        return (
            everything
            if self.user.is_superuser
            else everything.filter(pk__in=self.organisations_where(Permission.MANAGE))
        )

    @property
    def may_enter(self) -> bool:
        return bool(
            self.user.is_superuser
            or self.projects_where(Permission.READ)
            or self.organisations_where(Permission.MANAGE)
        )

    @property
    def may_found_organisations(self) -> bool:
        return self.user.is_superuser or settings.SIGN_UP == "open"

    @property
    def may_create_projects(self) -> bool:
        return self.may_found_organisations or bool(self.organisations_where(Permission.MANAGE))

    def scope(self) -> AbstractContextManager[None]:
        """The projects that the user manages, and the organisations that those or the user's role are in."""
        if self.user.is_superuser:
            return scopes_disabled()
        managed = self.projects_where(Permission.MANAGE)
        organisations = {*self.organisations_where(Permission.MANAGE), *(p.organisation_id for p in managed)}
        return scope(organisation=list(organisations), project=[project.pk for project in managed])

    def switcher(self) -> list[dict[str, str]]:
        projects = [project for project in self.projects_where(Permission.READ) if not project.archived_at]
        several = len({project.organisation_id for project in projects}) > 1
        links = [
            {
                "title": f"{project.organisation.name} / {project.name}" if several else project.name,
                "link": project.url("overview"),
                "icon": "folder",
            }
            for project in projects[:SWITCHER_LENGTH]
        ]
        links.append({"title": "All projects", "link": reverse("home"), "icon": "apps"})
        if self.may_create_projects:
            links.append({"title": "New project", "link": reverse("new-project"), "icon": "add"})
        if self.user.is_superuser:
            links += [
                {"title": title, "link": reverse(route), "icon": icon} for title, route, icon in _OPERATOR
            ]
        return links
