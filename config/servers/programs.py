"""Installs the servers' programs from conda-forge, once per machine."""

import asyncio
import fcntl
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

from config.home import StartupError, cache_folder

# A data directory belongs to one major version of PostgreSQL.
PACKAGES = ["postgresql 18.*", "valkey-server 9.*"]
FOLDER = "postgresql-18-valkey-9"


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, mode)
        yield


def programs_folder() -> Path:
    """The folder that holds `postgres`, `valkey-server` and their tools, downloaded if need be."""
    prefix = cache_folder() / FOLDER
    if not (prefix / "installed").exists():
        umask = os.umask(0o022)  # The servers' user must be able to read what root installs.
        try:
            prefix.mkdir(parents=True, exist_ok=True)
            with locked(prefix.parent / "install.lock"):
                if not (prefix / "installed").exists():
                    print("Downloading PostgreSQL and Valkey (about 55 MB, once)", file=sys.stderr)
                    # In a process that skips Python's shutdown, which rattler's threads can crash.
                    with ProcessPoolExecutor(1, get_context("fork")) as process:
                        process.submit(_install_and_wait, prefix).result()
                    (prefix / "installed").touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


def _install_and_wait(prefix: Path) -> None:
    asyncio.run(_install(prefix))


async def _install(prefix: Path) -> None:
    import rattler

    channel = os.environ.get("ASSAY_CONDA_CHANNEL") or "conda-forge"
    downloads = prefix.parent / "downloads"
    try:
        records = await rattler.solve(
            [channel],
            PACKAGES,
            virtual_packages=rattler.VirtualPackage.detect(),
            gateway=rattler.Gateway(cache_dir=downloads),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads, show_progress=False, execute_link_scripts=False
        )
    except Exception as error:  # rattler's errors have no base class of their own.
        raise StartupError(
            f"Could not download PostgreSQL and Valkey from {channel}: {error}\n"
            "Check the network and try again, name a mirror in ASSAY_CONDA_CHANNEL, "
            "or set DATABASE_URL and REDIS_URL to use servers of your own."
        ) from error
