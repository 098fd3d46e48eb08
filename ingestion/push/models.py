from django.db import models
from django.utils import timezone

from tenancy.fields import OrderedJSONField
from tenancy.models import Project, ProjectOwned


class WaitingSpans(ProjectOwned):
    """One request's spans of a trace whose root has not come. Nobody should review half a trace."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    trace_id = models.CharField(max_length=64, db_collation="C")
    spans = OrderedJSONField()
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "waiting spans"
        indexes = [models.Index(fields=["project", "trace_id"], name="waiting_spans_by_trace")]

    def __str__(self) -> str:
        return self.trace_id
