"""Roles, and what each may do."""

from enum import Enum, auto

from django.db import models


class Role(models.TextChoices):
    OWNER = "owner"
    MANAGER = "manager"
    ANNOTATOR = "annotator"
    VIEWER = "viewer"
    INGEST = "ingest"


class Permission(Enum):
    REVIEW = auto()  # be served items and label them
    READ = auto()  # see reports, whole payloads, other people's labels and verdicts
    INGEST = auto()  # send items
    MANAGE = auto()  # change the project, run judges, adjudicate, export
    OWN = auto()  # change the organisation and its owners


PERMISSIONS: dict[str, frozenset[Permission]] = {
    Role.OWNER: frozenset(Permission),
    Role.MANAGER: frozenset(Permission) - {Permission.OWN},
    Role.ANNOTATOR: frozenset({Permission.REVIEW}),
    Role.VIEWER: frozenset({Permission.READ}),
    Role.INGEST: frozenset({Permission.INGEST}),
}
