"""Refusals and keys. test_deployment.py restores a real backup."""

import json
import zipfile

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from config.backups import DUMP, MANIFEST
from tenancy.models import Secret


@pytest.fixture
def backup(db, tmp_path):
    call_command("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


@pytest.fixture
def refusal(backup, monkeypatch):
    monkeypatch.setattr(connection.introspection, "table_names", list)

    def restore():
        with pytest.raises(CommandError) as refused:
            call_command("restore", backup)
        return str(refused.value)

    return restore


def test_a_backup_overwrites_nothing_and_holds_no_key_from_the_environment(backup):
    before = backup.read_bytes()
    assert b"only-for-tests" not in before
    with pytest.raises(CommandError, match="exists already"):
        call_command("backup", backup)
    assert backup.read_bytes() == before
    assert list(backup.parent.iterdir()) == [backup]


def test_a_backup_needs_the_key_to_its_secrets(refusal, settings):
    settings.ENCRYPTION_KEYS = ["another key"]
    assert "ASSAY_ENCRYPTION_KEYS" in refusal()


def test_a_damaged_backup_is_refused(backup, refusal):
    whole = backup.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"damage" + whole[middle + 6 :]):
        backup.write_bytes(damaged)
        assert "is damaged" in refusal()


def test_a_backup_of_a_newer_version_is_refused(backup, refusal):
    with zipfile.ZipFile(backup) as archive:
        manifest, dump = json.loads(archive.read(MANIFEST)), archive.read(DUMP)
    manifest["migrations"].append(["annotation", "9999_later"])
    with zipfile.ZipFile(backup, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))
        archive.writestr(DUMP, dump)
    assert "newer version" in refusal()


def test_keys_from_the_environment_rotate_while_assay_runs(project, settings):
    secret = Secret.objects.create(organisation=project.organisation, name="KEY", value="the secret")
    with pytest.raises(CommandError, match="NEW,OLD"):
        call_command("rotate_encryption_key")
    settings.ENCRYPTION_KEYS = ["new", *settings.ENCRYPTION_KEYS]
    call_command("rotate_encryption_key")
    settings.ENCRYPTION_KEYS = ["new"]
    assert Secret.objects.get(pk=secret.pk).value == "the secret"
