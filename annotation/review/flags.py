from annotation.labels import checked_note
from annotation.models import Item
from annotation.review.models import Flag
from tenancy.access import Access
from tenancy.activity import log_activity


def raise_flag(access: Access, item: Item, reason: str) -> Flag:
    """Ask a manager to look at an item. While the flag is open, raising it again replaces its reason."""
    flag, created = Flag.objects.update_or_create(
        project=access.project,
        item=item,
        member=access.member,
        resolved_at=None,
        defaults={"reason": checked_note(reason)},
    )
    if created:
        log_activity(access.project, access.member, "item.flagged", f"Flagged {item.external_id}")
    return flag
