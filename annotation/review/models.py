from django.db import models
from django.db.models import Q
from django.utils import timezone

from tenancy.models import Member, ProjectOwned


class Flag(ProjectOwned):
    """An annotator asks a manager to look at an item. It is open until `resolved_at`."""

    item = models.ForeignKey("annotation.Item", models.CASCADE, related_name="flags")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="+")
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "item", "member"], condition=Q(resolved_at=None), name="one_open_flag_each"
            )
        ]

    def __str__(self) -> str:
        return f"Flag on item #{self.item_id}"
