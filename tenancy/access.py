"""Who is asking, and about which project. Every page and call is let in here."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import lru_cache

from django.http import HttpRequest
from django_scopes import scopes_disabled

from tenancy.errors import Forbidden, NotFound, NotLoggedIn
from tenancy.keys import digest_of
from tenancy.members import member_for_user
from tenancy.models import Member, Organisation, Project, User
from tenancy.ratelimit import count_request
from tenancy.roles import PERMISSIONS, Permission, Role
from tenancy.sql import columns, fetch, fetch_models

CURRENT_PROJECT = "project"
NO_SUCH_PROJECT = "There is no such project, or you are not a member of it."


@dataclass(frozen=True)
class Access:
    project: Project
    member: Member
    role: str
    by_key: bool = False

    def can(self, permission: Permission) -> bool:
        return permission in PERMISSIONS[self.role]

    def require(self, permission: Permission) -> None:
        if not self.can(permission):
            raise Forbidden(f"The {self.role} role may not {permission.name.lower()} in this project.")
        if permission in (Permission.REVIEW, Permission.INGEST):
            self.project.check_open()

    @property
    def manages(self) -> bool:
        return self.can(Permission.MANAGE)

    @property
    def runs_organisation(self) -> bool:
        return not self.by_key and (self.role == Role.OWNER or self.member.role == Role.MANAGER)

    @property
    def reads(self) -> bool:
        return self.can(Permission.READ)

    @property
    def reviews(self) -> bool:
        return self.can(Permission.REVIEW)


_PROJECT = f"SELECT {columns(Project, 'p')}, {columns(Organisation, 'o')}"
_SELECT = f"{_PROJECT}, {columns(Member, 'm')}"
_IN_FORCE = """
    FROM tenancy_apikey k
    JOIN tenancy_member m ON m.id = k.member_id AND m.is_active
    JOIN tenancy_project p ON p.id = k.project_id
    JOIN tenancy_organisation o ON o.id = p.organisation_id
    LEFT JOIN tenancy_user u ON u.id = m.user_id
    WHERE k.revoked_at IS NULL AND (k.expires_at IS NULL OR k.expires_at > now()) AND u.is_active IS NOT FALSE
"""
_BY_KEY = f"{_SELECT}, k.role {_IN_FORCE} AND k.digest = %s"
# The subquery keeps PostgreSQL from planning afresh for each number of keys.
_BY_KEYS = f"""
    SELECT k.digest, k.role, p.id, concat(p.xmin, p.ctid, o.xmin, o.ctid) {_IN_FORCE}
    AND k.digest = ANY((SELECT string_to_array(%s, ','))::text[])
"""
_OF_USER = """
    FROM tenancy_member m
    JOIN tenancy_organisation o ON o.id = m.organisation_id
    JOIN tenancy_project p ON p.organisation_id = o.id
    LEFT JOIN tenancy_projectrole r ON r.member_id = m.id AND r.project_id = p.id
    WHERE m.user_id = %s AND m.is_active AND coalesce(r.role, m.role) <> ''
"""
_BY_USER = f"{_SELECT}, coalesce(r.role, m.role) {_OF_USER} AND o.slug = %s AND p.slug = %s"
_LISTED = "ORDER BY p.archived_at NULLS FIRST, o.name, p.name"
_PROJECTS_OF_USER = f"{_PROJECT}, coalesce(r.role, m.role) {_OF_USER} {_LISTED}"
_EVERY_PROJECT = f"""
    {_PROJECT}, '{Role.OWNER}'
    FROM tenancy_project p JOIN tenancy_organisation o ON o.id = p.organisation_id {_LISTED}
"""


def admit(request: HttpRequest, permission: Permission, org: str | None, project: str | None) -> Access:
    """The caller's access to the project that the path names, else the key's or the user's current one."""
    if token := key_in(request):
        access = access_by_key(token)
        if org and (org, project) != (access.project.organisation.slug, access.project.slug):
            raise NotFound(NO_SUCH_PROJECT)
        count_request(access.project.organisation)
    elif not isinstance(request.user, User):
        raise NotLoggedIn("Log in, or send an API key in X-API-Key or as a Bearer token.")
    elif org and project:
        access = _required(access_of(request.user, org, project))
    else:
        access = _required(current_access(request, request.user, permission))
    access.require(permission)
    return access


def key_in(request: HttpRequest) -> str:
    return key_in_headers(request.META)


def key_in_headers(environ: Mapping[str, str]) -> str:
    scheme, _, token = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    return (environ.get("HTTP_X_API_KEY") or (token if scheme.lower() == "bearer" else "")).strip()


def access_of(user: User, org: str, project: str) -> Access | None:
    if user.is_superuser:
        return _operator_access(user, org, project)
    return _one(_BY_USER, [user.pk, org, project], by_key=False)


def current_access(request: HttpRequest, user: User, permission: Permission) -> Access | None:
    """The project that the user last opened, else the first in which they have the permission."""
    remembered = request.session.get(CURRENT_PROJECT)
    current = access_of(user, *remembered) if remembered else None
    if current:
        return current
    projects = projects_of(user)
    usable = [project for project, role in projects if permission in PERMISSIONS[role]]
    for project in usable or [project for project, _ in projects]:
        return access_of(user, project.organisation.slug, project.slug)
    return None


def remember_project(request: HttpRequest, access: Access) -> None:
    current = [access.project.organisation.slug, access.project.slug]
    if not access.by_key and request.session.get(CURRENT_PROJECT) != current:
        request.session[CURRENT_PROJECT] = current


def projects_of(user: User) -> list[tuple[Project, str]]:
    """Every project that the user can open, with their role in it; archived ones last."""
    found = (
        fetch_models(_EVERY_PROJECT, [], Project, Organisation, prepared=True)
        if user.is_superuser
        else fetch_models(_PROJECTS_OF_USER, [user.pk], Project, Organisation, prepared=True)
    )
    for project, organisation, _ in found:
        project.organisation = organisation
    return [(project, role) for project, _, role in found]


def access_by_key(token: str) -> Access:
    access = _one(_BY_KEY, [digest_of(token)], by_key=True)
    if access is None:
        raise NotLoggedIn("This API key is unknown, expired or revoked.")
    return access


def project_of_keys(digests: Iterable[str], permission: Permission) -> tuple[Project | None, set[str]]:
    """Checks several keys of one project at once. Gives the project, and those that have the permission."""
    found = fetch(_BY_KEYS, [",".join(digests)], prepared=True)
    if not found:
        return None, set()
    *_, project, version = found[0]
    allowed = {key for key, role, own, _ in found if own == project and permission in PERMISSIONS[role]}
    return copy(_project_as_of(project, version)), allowed


@lru_cache(maxsize=256)
def _project_as_of(project: int, _version: str) -> Project | None:
    """Any change to the project's row or its organisation's gives another version."""
    with scopes_disabled():
        return Project.objects.select_related("organisation").filter(pk=project).first()


def _one(sql: str, params: list[object], *, by_key: bool) -> Access | None:
    for project, organisation, member, role in fetch_models(
        sql, params, Project, Organisation, Member, prepared=True
    ):
        project.organisation = member.organisation = organisation
        member.by_key = by_key
        return Access(project, member, role, by_key)
    return None


def _operator_access(user: User, org: str, slug: str) -> Access | None:
    with scopes_disabled():
        project = (
            Project.objects.select_related("organisation").filter(organisation__slug=org, slug=slug).first()
        )
    return Access(project, member_for_user(project.organisation, user), Role.OWNER) if project else None


def _required(access: Access | None) -> Access:
    if access is None:
        raise NotFound(NO_SUCH_PROJECT)
    return access
