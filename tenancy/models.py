import secrets
from functools import lru_cache
from typing import Any, ClassVar, Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django_scopes import ScopedManager

from tenancy.errors import Conflict
from tenancy.fields import EncryptedTextField, OrderedJSONField
from tenancy.roles import Role


class User(AbstractUser):
    """An account. What it may do comes from its members, one per organisation."""


class Organisation(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    # Limits, which only the operator sets.
    max_requests_per_minute = models.PositiveIntegerField(
        default=120_000, help_text="Requests made with the organisation's API keys."
    )
    max_storage_mb = models.PositiveIntegerField(
        "max storage (MB)", null=True, blank=True, help_text="Payloads as stored. Empty for no limit."
    )
    max_judge_concurrency = models.PositiveIntegerField(
        default=256, help_text="Model calls in flight at once, over all of the organisation's runs."
    )
    # Measured periodically, and only while there is a limit.
    storage_bytes = models.BigIntegerField(default=0, editable=False)

    def __str__(self) -> str:
        return self.name


class OrganisationOwned(models.Model):
    """Rows that can be queried only inside their organisation's scope."""

    organisation = models.ForeignKey(Organisation, models.CASCADE)

    objects: ClassVar[models.Manager[Self]] = ScopedManager(organisation="organisation")

    class Meta:
        abstract = True


@lru_cache(maxsize=4096)
def _path(name: str, *args: Any) -> str:
    return reverse(name, args=args)


def new_salt() -> str:
    return secrets.token_hex(16)


class Project(OrganisationOwned):
    slug = models.SlugField()
    name = models.CharField(max_length=200)
    # The project file's validated keys. Read it through a Section; change it with update_config.
    config = OrderedJSONField(default=dict, editable=False)
    config_revision = models.UUIDField(null=True, editable=False)
    # Seeds each item's audit draw, so that senders cannot choose ids that escape the audit.
    salt = models.CharField(max_length=64, default=new_salt, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    archived_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organisation", "slug"], name="project_slug")]

    def __str__(self) -> str:
        return self.name

    def url(self, name: str, *args: Any) -> str:
        """The path of a route whose first two arguments are the organisation and the project."""
        return _path(name, self.organisation.slug, self.slug, *args)

    def check_open(self) -> None:
        if self.archived_at:
            raise Conflict(f"{self.name} is archived. A manager can restore it in its settings.")


class ProjectOwned(models.Model):
    """Rows that can be queried only inside their project's scope."""

    project = models.ForeignKey(Project, models.CASCADE)

    objects: ClassVar[models.Manager[Self]] = ScopedManager(project="project")

    class Meta:
        abstract = True


class Member(OrganisationOwned):
    """Someone who acts or has labelled in an organisation. Imported annotators have no account."""

    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="members")
    role = models.CharField(
        max_length=16,
        choices=Role,
        blank=True,
        help_text="In every project. Empty for access by project only.",
    )
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    # Set on the instance that an API key admits.
    by_key = False

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organisation", "name"], name="member_name"),
            models.UniqueConstraint(fields=["user", "organisation"], name="member_user"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_operator(self) -> bool:
        """A key never is, whoever it was made for."""
        return not self.by_key and bool(self.user and self.user.is_superuser)


class ProjectRole(ProjectOwned):
    """A member's role in one project, in place of their role in the organisation."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="project_roles")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["member", "project"], name="one_role_per_project")]

    def __str__(self) -> str:
        return f"{self.member} in {self.project}"


class Invitation(OrganisationOwned):
    """A link that admits one person. Accepting or withdrawing it deletes it."""

    # Null for a role in every project.
    project = models.ForeignKey(Project, models.CASCADE, null=True)
    role = models.CharField(max_length=16, choices=Role)
    email = models.EmailField(blank=True)
    # An imported annotator whose labels the newcomer carries on.
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(Member, models.CASCADE, related_name="invitations")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.email or "Anyone with the link"


class ApiKey(ProjectOwned):
    member = models.ForeignKey(Member, models.CASCADE, related_name="keys")
    role = models.CharField(max_length=16, choices=Role)
    name = models.CharField(max_length=200, blank=True)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name or f"{self.prefix}…"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class Secret(OrganisationOwned):
    """What `${NAME}` stands for in this organisation's project files."""

    name = models.CharField(max_length=200)
    value = EncryptedTextField()
    # The one origin to which the value may be sent. Empty for a value that may be shown, such as a URL.
    address = models.CharField("sent only to", max_length=300, blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organisation", "name"], name="secret_name")]

    def __str__(self) -> str:
        return self.name


class AllowedAddress(OrganisationOwned):
    """A private host and port that the operator lets this organisation reach."""

    host = models.CharField(max_length=255)
    port = models.PositiveIntegerField()

    class Meta:
        verbose_name_plural = "allowed addresses"
        constraints = [
            models.UniqueConstraint(fields=["organisation", "host", "port"], name="allowed_address")
        ]

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Activity(OrganisationOwned):
    """One line of the activity log. It outlives the project and the member that it names."""

    project = models.ForeignKey(Project, models.SET_NULL, null=True)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=50)
    summary = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "activities"
        indexes = [models.Index(fields=["organisation", "-id"], name="activity_newest")]

    def __str__(self) -> str:
        return self.summary
