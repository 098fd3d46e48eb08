from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from annotation.models import Item
from judging.alignment.models import StoredTally  # noqa: F401
from judging.workbench.models import Proposal, Trial  # noqa: F401
from tenancy.fields import EncryptedTextField
from tenancy.models import Member, OrganisationOwned, Project, ProjectOwned


class Connection(ProjectOwned):
    """How to reach a model. A key is found by its URL, so it cannot follow a model to another one."""

    base_url = models.TextField()
    model = models.TextField()
    api_key = EncryptedTextField(blank=True)
    concurrency = models.PositiveIntegerField()
    timeout = models.FloatField()
    # Request parameters that the model has refused, which are no longer sent.
    rejected = ArrayField(models.TextField(), default=list)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "base_url", "model"], name="one_connection")
        ]

    def __str__(self) -> str:
        return f"{self.model} at {self.base_url}"


class Origin(models.TextChoices):
    CONFIG = "config", "Project file"
    EDIT = "edit", "Edited"
    FEW_SHOT = "few_shot", "Few-shot examples"
    AUTOCALIBRATE = "autocalibrate", "Corrections as examples"
    SUGGESTION = "suggestion", "Suggested"
    PROBE = "probe", "Label-order probe"
    IMPORT = "import", "Imported"
    STUDY = "study", "Study"


class PromptVersion(ProjectOwned):
    """All that can change a judge's answer under one scheme. `public_id` is its hash."""

    public_id = models.CharField(max_length=32)
    scheme = models.TextField()
    # The model's name, or the name that verdicts were imported under.
    judge = models.TextField()
    rubric = models.TextField(blank=True)
    # Stands in for the built-in wording. It may hold {text}, {labels} and {description}.
    prompt = models.TextField(blank=True)
    # [{item, text, label, note}]
    examples = models.JSONField(default=list)
    reverse = models.BooleanField(default=False)
    # The part of ModelSettings that can change an answer. Empty for imported verdicts.
    model = models.JSONField(default=dict)
    # A hash of the built-in wording, the scheme and the display, as they were.
    basis = models.CharField(max_length=32, blank=True)
    # A study's version. It has no predictions, is never current, and is listed nowhere.
    private = models.BooleanField(default=False)

    origin = models.CharField(max_length=16, choices=Origin)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    # Items that shaped it, examples included, and so must not score it.
    learned_from = ArrayField(models.BigIntegerField(), default=list)
    author = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "public_id"], name="version_identity")]

    def __str__(self) -> str:
        return self.public_id

    @property
    def imported(self) -> bool:
        return not self.model


class CurrentVersion(ProjectOwned):
    scheme = models.TextField()
    version = models.ForeignKey(PromptVersion, models.CASCADE, related_name="currency")
    since = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "scheme"], name="one_current_version")]

    def __str__(self) -> str:
        return f"Current version of {self.scheme}"


class Abstention(models.TextChoices):
    REFUSED = "refused", "The model refused to answer."
    CUT_OFF = "cut_off", "The reply was cut off by the token limit; raise max_tokens."
    UNREADABLE = "unreadable", "The reply does not give one of the labels."
    TOO_LONG = "too_long", "The item does not fit the model's context, even when shortened."


class Verdict(ProjectOwned):
    """One sample from a model: the cache. A failed call leaves none."""

    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    version = models.ForeignKey(PromptVersion, models.CASCADE, db_index=False, related_name="verdicts")
    item = models.ForeignKey(Item, models.CASCADE, related_name="verdicts")
    # A hash of the item's displayed content, so a resend that changes only hidden fields costs no call.
    digest = models.BigIntegerField()
    sample = models.SmallIntegerField()
    # Null for an abstention.
    value = models.JSONField(null=True)
    abstention = models.CharField(max_length=16, choices=Abstention, blank=True)
    # As the model stated it.
    confidence = models.FloatField(null=True)
    reasoning = models.TextField(blank=True)
    # The reply, kept for abstentions.
    raw = models.TextField(blank=True)
    # Characters of the item that were left out to make it fit.
    omitted = models.IntegerField(default=0)
    # As sent. Null when the model does not take one.
    temperature = models.FloatField(null=True)
    input_tokens = models.IntegerField(default=0)
    output_tokens = models.IntegerField(default=0)
    # Null when the price is not known.
    cost_usd = models.FloatField(null=True)
    seconds = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["version", "item", "digest", "sample"], name="each_verdict_once")
        ]

    def __str__(self) -> str:
        return f"Verdict #{self.pk}"


class Prediction(ProjectOwned):
    """What a version says of an item: the vote of its samples, or an imported verdict."""

    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    version = models.ForeignKey(PromptVersion, models.CASCADE, db_index=False, related_name="predictions")
    item = models.ForeignKey(Item, models.CASCADE, related_name="predictions")
    # The Content that was judged. The prediction counts while that is `on_display`.
    content_id = models.BigIntegerField()
    # Null for an abstention.
    value = models.JSONField(null=True)
    # Agreeing samples / samples drawn; with a single sample, what the model stated, if anything.
    confidence = models.FloatField(null=True)
    # In the order drawn; null for an abstention. Fewer than k when the vote was decided early.
    samples = models.JSONField(default=list)
    k = models.SmallIntegerField(default=1)
    # Of a sample that agrees with the vote. For an abstention, why there is no answer, and the reply.
    reasoning = models.TextField(blank=True)
    # The item's displayed text, in characters, and how many of them the judge was not shown.
    length = models.IntegerField(default=0)
    omitted = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "item"], name="one_prediction")]

    def __str__(self) -> str:
        return f"Prediction #{self.pk}"

    @property
    def shortened(self) -> bool:
        return self.omitted > 0


class Waiting(ProjectOwned):
    """An item that the current version should judge soon: a new arrival, or one that a reviewer is near."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    scheme = models.TextField()

    def __str__(self) -> str:
        return f"Item #{self.item_id} waits for a verdict"


class Spend(ProjectOwned):
    """All that a project has asked of one model."""

    model = models.TextField()
    calls = models.BigIntegerField(default=0)
    unpriced_calls = models.BigIntegerField(default=0)
    # Attempts that brought no answer. They are not among `calls`.
    failed_calls = models.BigIntegerField(default=0)
    # The most that can have been billed for calls that timed out or were lost with a worker.
    lost_calls = models.BigIntegerField(default=0)
    lost_cost_usd = models.FloatField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost_usd = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "model"], name="one_spend_per_model")]

    def __str__(self) -> str:
        return f"Spend on {self.model}"


class Throttle(OrganisationOwned):
    """An endpoint has answered 429, so all of the organisation's runs on it hold back."""

    base_url = models.TextField()
    resume_at = models.DateTimeField()
    concurrency = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organisation", "base_url"], name="one_throttle")]

    def __str__(self) -> str:
        return f"Throttle on {self.base_url}"


class Permit(OrganisationOwned):
    """One job's share of an endpoint and of a budget for one step. With no slots, it is waiting for one."""

    # Plain numbers: a permit lapses by itself and must not hold up a deletion.
    job_id = models.BigIntegerField(unique=True)
    project_id = models.BigIntegerField()
    version_id = models.BigIntegerField(null=True)
    base_url = models.TextField()
    slots = models.PositiveIntegerField(default=0)
    cost_usd = models.FloatField(default=0)
    calls = models.BigIntegerField(default=0)
    # The most that its calls can have cost beyond what Spend holds. It is charged if the step never ends.
    model = models.TextField(default="")
    staked_calls = models.BigIntegerField(default=0)
    staked_usd = models.FloatField(default=0)
    # Other jobs on the same version leave these alone, so that no call is paid for twice.
    items = ArrayField(models.BigIntegerField(), default=list)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Permit of job #{self.job_id}"
