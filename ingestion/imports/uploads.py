"""Keeping an uploaded file until it has been imported."""

import io
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, BinaryIO, cast

from django.db.models import Exists, OuterRef, Sum
from django.utils import timezone
from isal import isal_zlib

from ingestion.imports.models import MAX_FILE_NAME, Upload, UploadBlock
from ingestion.storage import check_room
from jobs.models import UNFINISHED
from tenancy.errors import Conflict, Refused
from tenancy.models import Member, Project
from tenancy.sql import copy_rows, fetch
from tenancy.text import clean_text

KEPT_FOR = timedelta(days=2)
NO_LONGER_KEPT = "The file is no longer kept. Upload it again."


def receive(project: Project, name: str, blocks: Iterable[bytes], *, actor: Member | None) -> Upload:
    project.check_open()
    waiting = Upload.objects.filter(Exists(UploadBlock.objects.filter(upload=OuterRef("pk"))))
    used = project.organisation.storage_bytes + (waiting.aggregate(size=Sum("size"))["size"] or 0)
    name = " ".join(clean_text(name).split())[-MAX_FILE_NAME:] or "upload"
    upload = Upload.objects.create(project=project, name=name, uploaded_by=actor)
    try:
        for block in blocks:
            check_room(project.organisation, used + upload.size + len(block))
            _append(upload, block)
            upload.size += len(block)
        if not upload.size:
            raise Refused(f"{name} is empty.")
    except Refused:
        upload.delete()
        raise
    upload.complete = True
    upload.save(update_fields=["size", "complete"])
    return upload


def _append(upload: Upload, block: bytes) -> None:
    # An INSERT would send the block as hexadecimal, and PostgreSQL's own compression is slower than this.
    columns = {"project_id": "int8", "upload_id": "int8", "start": "int8", "data": "bytea"}
    row = (upload.project_id, upload.pk, upload.size, isal_zlib.compress(block, 1))
    copy_rows("ingestion_uploadblock", columns, [row])


def discard(upload: Upload) -> None:
    """Forget the file and its report. What was imported from it stays."""
    if upload.job and not upload.job.is_finished:
        raise Conflict(f"{upload.name} is being imported. Cancel that first.")
    upload.delete()


def forget_old_files() -> None:
    old = Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).exclude(job__status__in=UNFINISHED)
    UploadBlock.objects.filter(upload__in=old).delete()
    old.filter(report__isnull=True).delete()


def open_upload(upload: Upload) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Blocks(upload), 1 << 16))


class _Blocks(io.RawIOBase):
    def __init__(self, upload: Upload) -> None:
        self.upload, self.position = upload, 0
        self.start, self.block = 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.upload.size)[whence]
        if position < 0:
            raise OSError("it is shorter than its own index says")
        self.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.upload.size:
            return 0
        if not 0 <= self.position - self.start < len(self.block):
            found = fetch(
                "SELECT start, data FROM ingestion_uploadblock WHERE upload_id = %s AND start <= %s "
                "ORDER BY start DESC LIMIT 1",
                [self.upload.pk, self.position],
            )
            if not found:
                raise Refused(NO_LONGER_KEPT)
            self.start, self.block = found[0][0], memoryview(isal_zlib.decompress(found[0][1]))
        part = self.block[self.position - self.start :][: len(buffer)]
        buffer[: len(part)] = part
        self.position += len(part)
        return len(part)
