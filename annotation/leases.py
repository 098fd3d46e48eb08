"""Ending and extending leases."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django_scopes import scopes_disabled

from annotation.gold import recount
from annotation.models import Assignment
from annotation.settings import TaskSettings
from tenancy.access import Access
from tenancy.models import Member
from tenancy.sql import fetch

HELD = Assignment.State.HELD


def renew(access: Access, assignment_id: int) -> bool:
    """Extend a lease. False when it is no longer held."""
    held = Assignment.objects.filter(pk=assignment_id, member=access.member, state=HELD)
    return bool(held.update(expires_at=timezone.now() + TaskSettings.of(access.project).lease))


def release(leases: QuerySet[Assignment]) -> None:
    """Put the items back in the queue. One at a time, so that no two items are ever locked at once."""
    for lease, item in leases.filter(state=HELD).values_list("pk", "item_id"):
        with transaction.atomic():
            fetch("SELECT FROM annotation_item WHERE id = %s FOR NO KEY UPDATE", [item])
            if leases.filter(pk=lease, state=HELD).update(state=Assignment.State.EXPIRED):
                recount([item])


def release_expired() -> None:
    release(Assignment.objects.filter(expires_at__lte=timezone.now()))


def release_leases(member: Member, projects: list[int]) -> None:
    with scopes_disabled():
        release(Assignment.objects.filter(member=member, project__in=projects))
