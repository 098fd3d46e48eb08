from django.db import models

from tenancy.models import ProjectOwned


class Revisit(ProjectOwned):
    # The kind of job that does the work.
    kind = models.CharField(max_length=50)
    # What that job should do with the item, where it has several things to do.
    topic = models.BigIntegerField(default=0)
    # A plain number, so that it holds up no deletion. 0 only wakes the job.
    item_id = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "kind", "topic", "id"], name="revisit_order")]

    def __str__(self) -> str:
        return f"{self.kind}: item #{self.item_id}"
