from django.db import models

from tenancy.models import ProjectOwned


class EstimateSnapshot(ProjectOwned):
    """A large project's figures as last worked out, so that no page has to count all of its traffic."""

    # A hash of the scheme, the judge's version and the query.
    key = models.CharField(max_length=64)
    figures = models.TextField()
    computed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_estimate_snapshot")]

    def __str__(self) -> str:
        return f"Figures as of {self.computed_at}"
