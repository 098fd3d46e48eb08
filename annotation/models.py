from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from annotation.review.models import Flag  # noqa: F401
from tenancy.fields import OrderedJSONField
from tenancy.models import Member, Project, ProjectOwned

MAX_ID_LENGTH = 500
# The cap of an item that any number of people may label.
UNLIMITED = 32_000
# The item lacks labels, though someone may be holding it.
WAITING = Q(wanted__gt=F("labelled"), settled=False)
# The priority lane can serve the item.
OPEN = Q(wanted__gt=F("labelled") + F("held"), settled=False)
# People answered some scheme before a resend changed what the item displays, and nobody has since.
CHANGED = ~Q(outdated_answers=[])


def on_display(content: str = "content_id", item: str = "item__") -> Q:
    """Whether a row's content reads the same as its item does now. The arguments are the paths to those."""
    since = Q(**{f"{content}__gte": F(f"{item}shown_since")})
    return since | Q(**{f"{item}shown_before__contains": [F(content)]})


def on_display_sql(row: str, item: str = "i") -> str:
    """`on_display` for hand-written queries, given the aliases of the two tables."""
    return f"({row}.content_id >= {item}.shown_since OR {row}.content_id = ANY({item}.shown_before))"


class Lane(models.TextChoices):
    """How a label came to be made."""

    PRIORITY = "priority"
    AUDIT = "audit"
    STUDY = "study"
    IMPORT = "import"
    ADJUDICATION = "adjudication"


class Item(ProjectOwned):
    """One trace's place in the queue. It is narrow: the payload is in Content."""

    # The unique constraint below already leads with the project.
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    external_id = models.CharField("id", max_length=MAX_ID_LENGTH, db_collation="C")
    content = models.ForeignKey(
        "Content", models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    # The contents that read the same as that one: all from this id on, and the earlier ones listed.
    shown_since = models.BigIntegerField(db_default=0, default=0)
    shown_before = ArrayField(models.BigIntegerField(), db_default=[], default=list)
    # The schemes that people have answered only on other contents.
    outdated_answers = ArrayField(models.TextField(), db_default=[], default=list)
    # Taken from the displayed fields only, so annotators may see it.
    title = models.TextField(blank=True)
    # The payload's short top-level values, for lists, filters and breakdowns. For managers only.
    facets = models.JSONField(default=dict)
    # What was learnt about the item apart from its payload. Rules read these over the payload's keys.
    signals = models.JSONField(default=dict)
    arrived_at = models.DateTimeField(default=timezone.now)

    # Fixed on arrival.
    audit_draw = models.FloatField()
    audit_share = models.FloatField()
    audit_member = models.BooleanField()

    # Null when the item lacks the signal that priority is read from.
    priority = models.FloatField(null=True)
    rule = models.TextField(blank=True)
    badge = models.TextField(blank=True)
    # The badge that the item would have if no judge or learned model had a say.
    blind_badge = models.TextField(blank=True)
    review_next = models.BooleanField(default=False, db_default=False)
    # The lowest is served first, whatever the strategy.
    position = models.FloatField()

    # The cap on annotators. An adjudication closes the item by setting it to 0.
    wanted = models.SmallIntegerField()
    labelled = models.SmallIntegerField(default=0, db_default=0)
    held = models.SmallIntegerField(default=0, db_default=0)
    # The sorted ids of the members who hold the item, or have labelled or skipped what it displays.
    seen_by = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    has_blind_label = models.BooleanField(default=False, db_default=False)
    # A judge has taken the item over, which closes the priority lane only.
    settled = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "external_id"], name="item_identity")]
        indexes = [
            models.Index(fields=["project", "id"], name="item_arrival"),
            models.Index(fields=["project", "arrived_at"], name="item_age"),
            models.Index(fields=["project", "id"], condition=Q(review_next=True), name="item_review_next"),
            models.Index(fields=["project", "id"], condition=CHANGED, name="item_changed"),
            models.Index(
                fields=["project", "seen_by", "position", "id"],
                condition=OPEN,
                name="item_queue",
            ),
            models.Index(
                fields=["project", "position", "id"], include=["rule"], condition=WAITING, name="item_waiting"
            ),
            models.Index(
                fields=["project", "id"],
                include=["labelled"],
                condition=Q(labelled__gt=0),
                name="item_labelled",
            ),
            models.Index(
                fields=["project", "audit_draw"],
                condition=Q(audit_member=True, has_blind_label=False),
                name="item_audit_waiting",
            ),
        ]

    def __str__(self) -> str:
        return self.external_id

    def displays(self, content_id: int) -> bool:
        """`on_display` for one content."""
        return content_id >= self.shown_since or content_id in self.shown_before

    @property
    def is_waiting(self) -> bool:
        return self.wanted > self.labelled and not self.settled


class Content(ProjectOwned):
    """One revision of an item's payload. It never changes; a resend adds another."""

    project = models.ForeignKey(Project, models.DO_NOTHING, db_constraint=False, db_index=False)
    # Written only with its item or under that item's lock, so loading need not pay for a check of each row.
    item = models.ForeignKey(Item, models.CASCADE, db_constraint=False, related_name="contents")
    data = OrderedJSONField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Content #{self.pk}"


class SearchDigest(ProjectOwned):
    """The words in one block of a project's items. A trigger deletes it when any of them change."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    block = models.BigIntegerField()
    words = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "block"], name="one_digest_per_block")]

    def __str__(self) -> str:
        return f"Digest of block {self.block}"


class PayloadDigest(ProjectOwned):
    """The same for the payloads, which change far less often than signals do."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    block = models.BigIntegerField()
    # Null if the payloads are too long to digest, so that they may hold anything.
    words = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "block"], name="one_payload_digest")]

    def __str__(self) -> str:
        return f"Digest of the payloads of block {self.block}"


class QueueCounter(ProjectOwned):
    """Numbers a project's assignments. Its row lock makes claims take turns."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    assignments = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.assignments} assignments"


class Assignment(ProjectOwned):
    """A lease on an item, and a record of what was put in front of its holder."""

    class State(models.TextChoices):
        HELD = "held"
        SUBMITTED = "submitted"
        SKIPPED = "skipped"
        EXPIRED = "expired"

    item = models.ForeignKey(Item, models.CASCADE, related_name="assignments")
    content = models.ForeignKey(Content, models.RESTRICT, related_name="+")
    member = models.ForeignKey(Member, models.RESTRICT, related_name="+")
    lane = models.CharField(max_length=16, choices=Lane)
    state = models.CharField(max_length=16, choices=State, default=State.HELD)
    badge_shown = models.TextField(blank=True)
    skip_reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "member"], condition=Q(state="held"), name="one_lease_each"
            )
        ]
        indexes = [models.Index(fields=["expires_at"], condition=Q(state="held"), name="lease_expiry")]

    def __str__(self) -> str:
        return f"Assignment #{self.pk}"


class Label(ProjectOwned):
    """One revision of a person's answers on an item. A trigger lets only `is_current` change."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="labels")
    content = models.ForeignKey(Content, models.RESTRICT, related_name="+")
    annotator = models.ForeignKey(Member, models.RESTRICT, related_name="labels")
    answers = models.JSONField()
    note = models.TextField(blank=True)
    lane = models.CharField(max_length=16, choices=Lane)
    seconds = models.FloatField(null=True)
    saw_badge = models.BooleanField(default=False)
    # A verdict, or a badge that a judge or a learned model caused, at any time before this revision.
    saw_verdict = models.BooleanField(default=False)
    saw_answers = models.BooleanField(default=False)
    blind = models.GeneratedField(
        expression=Q(saw_verdict=False, saw_answers=False),
        output_field=models.BooleanField(),
        db_persist=True,
    )
    is_current = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["project", "id"], name="label_newest")]

    def __str__(self) -> str:
        return f"Label #{self.pk}"


class Gold(ProjectOwned):
    """What people, taken together, say of an item as it now reads, under one scheme. Derived from labels."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, db_index=False, related_name="gold")
    scheme = models.TextField()
    # Null on a tie.
    value = models.JSONField(null=True)
    adjudicated = models.BooleanField(default=False)
    # The same from labels made without sight of a verdict, which is all that the audit may use.
    blind_value = models.JSONField(null=True)

    class Meta:
        verbose_name_plural = "gold"
        constraints = [models.UniqueConstraint(fields=["item", "scheme"], name="one_gold_per_scheme")]
        indexes = [
            models.Index(fields=["project", "scheme", "item"], name="gold_by_scheme"),
            models.Index(fields=["project", "item"], condition=Q(value__isnull=True), name="gold_tied"),
        ]

    def __str__(self) -> str:
        return f"{self.scheme}: {self.value}"


class Exposure(ProjectOwned):
    """A member has been shown something about an item that ends their blindness to it."""

    class Kind(models.TextChoices):
        VERDICT = "verdict"
        ANSWERS = "answers"

    item = models.ForeignKey(Item, models.CASCADE, db_index=False, related_name="exposures")
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "member", "kind"], name="exposed_once")]

    def __str__(self) -> str:
        return f"Exposure to the {self.kind} of item #{self.item_id}"
