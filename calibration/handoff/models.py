from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models import Item
from tenancy.fields import EncryptedTextField
from tenancy.models import Project, ProjectOwned


class Handoff(ProjectOwned):
    """Where a project's hand-off stands, as the background job last found it. Pages count nothing."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    webhook_url = EncryptedTextField(blank=True)
    # Toward the next checkpoint: the labels that count, and all the members that could.
    audit_labels = models.IntegerField(default=0)
    audit_items = models.IntegerField(default=0)
    # What keeps it from going on, in words.
    obstacle = models.TextField(blank=True)
    # Settled items that no person has labelled.
    settled = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Hand-off of project #{self.project_id}"


class StopCause(models.TextChoices):
    DRIFT = "drift"
    # It would be drift if the judge were wrong on the checks that have no answer.
    UNCHECKED = "unchecked"
    CHANGED = "changed"
    MANAGER = "manager"
    REPLACED = "replaced"


# Managers are told of these.
UNASKED_STOPS = (StopCause.DRIFT, StopCause.UNCHECKED, StopCause.CHANGED)


class Certificate(ProjectOwned):
    """The outcome of one checkpoint. Without a threshold, nothing could be certified."""

    # All that it depends on: see Plan.terms.
    terms = models.JSONField()
    # A stats.jury.Jury.
    jury = models.JSONField()
    audit_labels = models.IntegerField()
    trained_on = models.IntegerField()
    tested_on = models.IntegerField()
    # The part of 1 - confidence that this checkpoint used.
    risk = models.FloatField()
    threshold = models.FloatField(null=True)
    # Of the traffic that no rule flags.
    share = models.FloatField(default=0)
    # [{label, accepted, wrong}] among the test labels at the threshold.
    by_label = models.JSONField(default=list)
    # [{error, share}]: what the same labels would certify at other tolerated errors.
    curve = models.JSONField(default=list)
    # Without a threshold: about how many more labels would give one. Null if none would.
    labels_missing = models.IntegerField(null=True)
    # Later labels are free to test it for drift.
    last_label = models.BigIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    active = models.BooleanField(default=False)
    checks = models.IntegerField(default=0)
    wrong = models.IntegerField(default=0)
    drift_evidence = models.FloatField(default=1)
    stopped_at = models.DateTimeField(null=True)
    stop_cause = models.CharField(max_length=16, choices=StopCause, blank=True)
    stop_reason = models.TextField(blank=True)
    # Once it has stopped, items that arrived before this stay settled. Null when all return.
    trusted_until = models.DateTimeField(null=True)
    returned = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=Q(active=True), name="one_active_certificate"
            )
        ]

    def __str__(self) -> str:
        return f"Certificate #{self.pk}"


class MachineLabel(ProjectOwned):
    """The label that a certificate accepts for an item. It is never gold."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="machine_label")
    certificate = models.ForeignKey(Certificate, models.CASCADE, related_name="machine_labels")
    # The Content that was judged.
    content_id = models.BigIntegerField()
    value = models.JSONField()
    confidence = models.FloatField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Machine label of item #{self.item_id}"
