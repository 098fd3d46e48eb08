"""Runs the `assay` command as an operator does: in a process and a home of its own."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests

ROOT = Path(__file__).resolve().parents[2]


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.05)
    return result


class Home:
    def __init__(self):
        self.path = Path(f"/tmp/assay-test-{secrets.token_hex(6)}")
        self.started = []
        replaced = {"ASSAY_SECRET_KEY", "ASSAY_ENCRYPTION_KEYS", "DJANGO_SETTINGS_MODULE"}
        replaced.add("DJANGO_ALLOW_ASYNC_UNSAFE")  # The browser tests set it.
        replaced.add("PYTHONDONTWRITEBYTECODE")  # Or each command would compile all of Assay again.
        self.environment = {name: value for name, value in os.environ.items() if name not in replaced}
        self.environment["ASSAY_HOME"] = str(self.path)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()
        eventually(lambda: not self.processes())
        shutil.rmtree(self.path, ignore_errors=True)

    def start(self, *arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, ROOT / "manage.py", *map(str, arguments)],
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *arguments, status=0, **environment):
        process = self.start(*arguments, **environment)
        output = process.communicate(timeout=180)[0]
        assert (process.returncode, "Traceback" in output) == (status, False), output
        return output

    def up(self, *arguments, port=0):
        """Returns once `up` says that it is ready, with its `url` and what it `said`."""
        process = self.start("up", "--port", port, *arguments)
        process.said = ""
        for line in process.stdout:
            process.said += line
            if line.startswith("Ctrl-C"):
                process.url = re.search(r"http://[\d.:]+", process.said)[0]
                return process
        raise AssertionError(process.said)

    def processes(self):
        """Everything alive that was started for this home."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                places = [process.environ().get("ASSAY_HOME", ""), process.cwd()]
                if any(place.startswith(str(self.path)) for place in places):
                    found.append(process)
        return found

    def part(self, pid_file):
        return psutil.Process(int((self.path / pid_file).read_text().split()[0]))


def is_healthy(url):
    with suppress(requests.ConnectionError):
        return requests.get(f"{url}/healthz", timeout=60).status_code == 200
