from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.contrib.postgres.fields import ArrayField
from django.db import models

from jobs.models import Job, Status
from tenancy.models import ProjectOwned

if TYPE_CHECKING:
    from judging.models import PromptVersion


class Trial(ProjectOwned):
    """A draft rubric put to a few items, to see what it does before paying for a run."""

    base = models.ForeignKey("judging.PromptVersion", models.SET_NULL, null=True, related_name="+")
    version = models.ForeignKey("judging.PromptVersion", models.CASCADE, related_name="+")
    items = ArrayField(models.BigIntegerField())
    # False when the items are no biased sample of the version's: it is current, or they are all with gold.
    picked = models.BooleanField()
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Trial #{self.pk}"

    @property
    def is_done(self) -> bool:
        return self.job is None or self.job.status == Status.DONE

    @classmethod
    def picked_items(cls, versions: Sequence["PromptVersion"]) -> dict[int, set[int]]:
        """By version id, for the versions that have been tried."""
        picked = defaultdict(set)
        for pk, items in cls.objects.filter(version__in=versions, picked=True).values_list(
            "version", "items"
        ):
            picked[pk].update(items)
        return dict(picked)


class Method(models.TextChoices):
    FEW_SHOT = "few_shot", "Labelled examples"
    AUTOCALIBRATE = "autocalibrate", "Corrections as examples"
    SUGGESTION = "suggestion", "Suggested rubric"


class Proposal(ProjectOwned):
    """An automatic attempt at a better version. It changes nothing until a manager accepts it."""

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        DISMISSED = "dismissed"

    method = models.CharField(max_length=16, choices=Method)
    base = models.ForeignKey("judging.PromptVersion", models.CASCADE, related_name="+")
    # Null while a model is still writing it.
    version = models.ForeignKey("judging.PromptVersion", models.CASCADE, null=True, related_name="+")
    # The writing, and then the run that scores it.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)

    def __str__(self) -> str:
        return f"Proposal #{self.pk}"

    @property
    def is_scored(self) -> bool:
        return self.version_id is not None and (self.job is None or self.job.status == Status.DONE)
