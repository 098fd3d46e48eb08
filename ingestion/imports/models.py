from django.db import models
from django.utils import timezone

from jobs.models import Job
from tenancy.models import Member, ProjectOwned

MAX_FILE_NAME = 255


class Upload(ProjectOwned):
    """A file on its way in, and afterwards the record of what became of it."""

    name = models.CharField(max_length=MAX_FILE_NAME)
    size = models.BigIntegerField(default=0)
    complete = models.BooleanField(default=False)
    uploaded_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    mapping = models.JSONField(null=True)
    # Saved with each batch, so that a step which is run again counts no row twice.
    report = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.name


class UploadBlock(ProjectOwned):
    """Part of an uploaded file. It is in the database because the worker may be on another machine."""

    upload = models.ForeignKey(Upload, models.CASCADE, db_index=False, related_name="+")
    start = models.BigIntegerField()
    # Compressed with zlib.
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "start"], name="upload_block")]

    def __str__(self) -> str:
        return f"Upload #{self.upload_id} from byte {self.start}"
