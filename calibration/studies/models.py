from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models import Content, Item
from jobs.models import Job, Status
from tenancy.fields import OrderedJSONField
from tenancy.models import Member, Project, ProjectOwned

if TYPE_CHECKING:
    from annotation.schemes import Scheme
    from calibration.studies.settings import StudySettings


class Phase(models.TextChoices):
    SETUP = "setup", "Set up"
    GENERATING = "generating", "Models answer"
    HUMAN_CALIBRATION = "human-calibration", "People label"
    REPORT = "report", "Report"
    COMPLETED = "completed", "Completed"


# The studies whose models' answers are kept from raters.
BLIND = Q(phase=Phase.HUMAN_CALIBRATION) | (Q(phase=Phase.GENERATING) & ~Q(job__status=Status.CANCELLED))


class Study(ProjectOwned):
    name = models.CharField(max_length=200)
    phase = models.CharField(max_length=20, choices=Phase, default=Phase.SETUP)
    frozen_settings = OrderedJSONField()
    # These two are fixed when it starts.
    frozen_schemes = OrderedJSONField(default=list)
    # For each model, its prompt version's id under each scheme.
    versions = OrderedJSONField(default=list)
    # Its items are those up to `last_item` whose seeded hash is at most `cutoff`.
    last_item = models.BigIntegerField(default=0)
    cutoff = models.BigIntegerField(null=True)
    n_items = models.BigIntegerField(default=0)
    # How many of its items each stratum has.
    strata = OrderedJSONField(default=list)
    # Members who have said that they will not label, and so may see the models' answers.
    observers = ArrayField(models.BigIntegerField(), default=list)

    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    report = OrderedJSONField(null=True)
    # The report's first sentence, so that lists need not read it.
    verdict = models.TextField(blank=True)
    # The newest label in the project when the report was built.
    last_label = models.BigIntegerField(default=0)
    # The demo's study, whose models do not exist.
    simulated = models.BooleanField(default=False)
    created_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    @cached_property
    def settings(self) -> "StudySettings":
        from calibration.studies.settings import StudySettings

        return StudySettings.model_validate(self.frozen_settings)

    @property
    def schemes(self) -> list["Scheme"]:
        from annotation.schemes import TYPES

        return [TYPES[each["annotation_type"]].model_validate(each) for each in self.frozen_schemes]

    def change(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)
        self.save(update_fields=list(fields))


class StudyAnswer(ProjectOwned):
    """One model's k samples on one item under one scheme, and their vote. Never a label or a signal."""

    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    study = models.ForeignKey(Study, models.CASCADE, db_index=False, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    content = models.ForeignKey(Content, models.CASCADE, related_name="+")
    # Positions in the study's models and schemes.
    judge = models.SmallIntegerField()
    scheme = models.SmallIntegerField()
    # Null when every sample is an abstention. Each span has its own `confidence`.
    value = models.JSONField(null=True)
    confidence = models.FloatField()
    samples = models.JSONField()
    reasoning = models.TextField(blank=True)
    abstentions = models.SmallIntegerField()
    varied = models.BooleanField()
    temperature_refused = models.BooleanField()
    shortened = models.BooleanField()
    # Summed over the samples, as paid when they were drawn. Null when the price is not known.
    cost_usd = models.FloatField(null=True)
    seconds = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "item", "scheme", "judge"], name="one_study_answer")
        ]
        indexes = [models.Index(fields=["study", "id"], name="study_answer_order")]

    def __str__(self) -> str:
        return f"Answer #{self.pk}"


class SampledItem(ProjectOwned):
    """An item that people label for a study."""

    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    study = models.ForeignKey(Study, models.CASCADE, db_index=False, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    # What the models saw. Labels made on anything that reads differently are not compared with them.
    content = models.ForeignKey(Content, models.CASCADE, related_name="+")
    stratum = models.SmallIntegerField()
    # The lowest is served first.
    position = models.BigIntegerField()
    # Who has labelled it blind, and whether it needs more of them.
    raters = ArrayField(models.BigIntegerField(), default=list)
    waiting = models.BooleanField(default=True)
    # By scheme, as the last report had it.
    gold = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "item"], name="sampled_once")]
        indexes = [
            models.Index(fields=["study", "position"], condition=Q(waiting=True), name="sample_waiting")
        ]

    def __str__(self) -> str:
        return f"Item #{self.item_id} in study #{self.study_id}"
