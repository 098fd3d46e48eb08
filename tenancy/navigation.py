"""The managers' sidebar. Packages add their pages to `entries` in `AppConfig.ready()`."""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString

from tenancy.access import Access
from tenancy.roles import PERMISSIONS, Permission

SIDEBARS_KEPT = 512


class Group(Enum):
    TOP = ""
    REVIEW = "Review"
    JUDGE = "Judge"
    DATA = "Data"
    SETTINGS = "Settings"


@dataclass(frozen=True)
class Entry:
    group: Group
    order: int
    title: str
    # A name from Material Symbols.
    icon: str
    # One of a package's `pages`, or an admin route such as "admin:tenancy_member_changelist".
    route: str
    permission: Permission = Permission.READ
    # It is about the whole organisation, so a role in one project is not enough.
    organisation_wide: bool = False


entries: list[Entry] = []
Links = tuple[tuple[Entry, str], ...]


def sidebar(access: Access, path: str) -> SafeString:
    """Links to the entries that this access may open."""
    project = access.project
    links = _links(project.organisation.slug, project.slug, access.role, access.runs_organisation)
    return _drawn(links, max((link for _, link in links if path.startswith(link)), key=len, default=None))


@lru_cache(SIDEBARS_KEPT)
def _links(org: str, project: str, role: str, runs_organisation: bool) -> Links:
    return tuple(
        (entry, reverse(entry.route, args=() if entry.route.startswith("admin:") else (org, project)))
        for group in Group
        for entry in sorted(entries, key=lambda entry: entry.order)
        if entry.group is group
        and entry.permission in PERMISSIONS[role]
        and (runs_organisation or not entry.organisation_wide)
    )


@lru_cache(SIDEBARS_KEPT)
def _drawn(links: Links, active: str | None) -> SafeString:
    return render_to_string("admin/nav_links.html", {"links": links, "active": active})
