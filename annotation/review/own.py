"""A person's own work in a project. An annotator can reach no item but through these."""

from django.db.models import Exists, OuterRef, QuerySet

from annotation.labels import own_labels
from annotation.models import Assignment, Item
from tenancy.access import Access
from tenancy.errors import NotFound

NOT_YOURS = "That item has not been served to you, and you have not labelled it."


def own_assignments(access: Access) -> QuerySet[Assignment]:
    return Assignment.objects.filter(member=access.member)


def own_skips(access: Access) -> QuerySet[Assignment]:
    return own_assignments(access).filter(state=Assignment.State.SKIPPED)


def own_item(access: Access, **lookup: object) -> Item:
    served = Exists(own_assignments(access).filter(item=OuterRef("pk")))
    labelled = Exists(own_labels(access).filter(item=OuterRef("pk")))
    item = Item.objects.filter(served | labelled, **lookup).first()
    if item is None:
        raise NotFound(NOT_YOURS)
    return item
