"""Stops a home's servers when the last process that uses them ends, even by `kill -9`.

Each user holds a shared lock and runs one watchdog, whose standard input closes when the user ends.
It runs as a script and imports only the standard library, so it costs a few megabytes.
"""

import fcntl
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path


def main() -> None:
    orders = json.loads(sys.argv[1])
    if not sys.stdin.read():
        time.sleep(0.5)  # The user was killed, and may not have let go of its lock yet.
    with Path(orders["lock"]).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        for command in orders["stop"]:
            subprocess.run(command, check=False, **orders["options"])
        if orders["remove"]:
            shutil.rmtree(orders["remove"])


if __name__ == "__main__":
    main()
