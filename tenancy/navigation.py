"""The managers' sidebar. Packages add their pages to `entries` in `AppConfig.ready()`."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from django.urls import reverse

from tenancy.access import Access
from tenancy.roles import Permission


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


def sidebar(access: Access, path: str) -> list[dict[str, Any]]:
    """The entries that this access may open, in the form that the admin theme draws."""
    links = {
        entry: reverse(entry.route) if entry.route.startswith("admin:") else access.project.url(entry.route)
        for entry in sorted(entries, key=lambda entry: entry.order)
        if access.can(entry.permission) and (access.runs_organisation or not entry.organisation_wide)
    }
    active = max((link for link in links.values() if path.startswith(link)), key=len, default=None)
    return [
        {
            "title": group.value,
            "items": [
                {
                    "title": e.title,
                    "icon": e.icon,
                    "link": link,
                    "active": link == active,
                    "has_permission": True,
                }
                for e, link in links.items()
                if e.group is group
            ],
        }
        for group in Group
        if any(entry.group is group for entry in links)
    ]
