"""Where Assay keeps its state, and the secrets that it generates there."""

import json
import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import platformdirs

SECRETS_FILE = "secrets.json"


class StartupError(Exception):
    """Assay cannot run here; the message says why and what to do."""


class Secrets(TypedDict):
    secret_key: str
    encryption_keys: list[str]


def is_root() -> bool:
    return os.geteuid() == 0


def home_folder() -> Path:
    # Root's own folders are closed to the unprivileged user that runs the servers.
    default = "/var/lib/assay" if is_root() else platformdirs.user_data_dir("assay")
    return Path(os.environ.get("ASSAY_HOME") or default).expanduser().resolve()


def cache_folder() -> Path:
    """Downloads, which every home on the machine shares."""
    default = "/var/cache/assay" if is_root() else platformdirs.user_cache_dir("assay")
    return Path(os.environ.get("ASSAY_CACHE") or default).expanduser().resolve()


def new_secret() -> str:
    return secrets.token_urlsafe(48)


def read_secrets(home: Path) -> Secrets:
    """The home's secrets, generated on first use."""
    path = home / SECRETS_FILE
    try:
        if not path.exists():
            draft = _draft(home, {"secret_key": new_secret(), "encryption_keys": [new_secret()]})
            # Unlike a rename, a link never replaces what a process that started at the same moment wrote.
            with suppress(FileExistsError):
                path.hardlink_to(draft)
            draft.unlink()
        return json.loads(path.read_text())
    except OSError as error:
        raise StartupError(
            f"Cannot use {home}: {error.strerror}. Set ASSAY_HOME to a folder of your own."
        ) from None


def write_private(path: Path, values: Mapping[str, object]) -> None:
    """Writes JSON that only this user can read, all at once or not at all."""
    _draft(path.parent, values).replace(path)


def _draft(home: Path, values: Mapping[str, object]) -> Path:
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=home, delete=False) as file:
        json.dump(values, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)
