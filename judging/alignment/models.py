from django.db import models

from tenancy.models import ProjectOwned


class StoredTally(ProjectOwned):
    """The last count of a large version's verdicts against gold, for requests that cannot wait for one."""

    version = models.OneToOneField(
        "judging.PromptVersion", models.CASCADE, primary_key=True, related_name="+"
    )
    cells = models.JSONField()
    predictions = models.BigIntegerField()
    on_earlier_text = models.BigIntegerField(default=0)
    counted_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Tally of version #{self.pk}"
