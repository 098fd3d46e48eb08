import http.client
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import config


def test_busy_connections_leave_room_for_others():
    """Six senders never pause, on two threads. They stop only when each has had twenty answers."""
    listener = socket.create_server(("127.0.0.1", 0))
    options = ["--threads=2", "--worker-class=config.web_worker.WebWorker", "--no-control-socket"]
    command = [sys.executable, "-m", "gunicorn", f"--bind=fd://{listener.fileno()}", *options]
    answers, failed = [0] * 6, threading.Event()

    def send(number):
        with closing(http.client.HTTPConnection(*listener.getsockname(), timeout=30)) as connection:
            while min(answers) < 20 and not failed.is_set():
                try:
                    connection.request("GET", "/")
                    answers[number] += connection.getresponse().read().startswith(b"Hello")
                except OSError:
                    failed.set()

    with (
        listener,
        subprocess.Popen(
            [*command, "wsgiref.simple_server:demo_app"],
            cwd=Path(config.__file__).parents[1],
            pass_fds=[listener.fileno()],
        ) as server,
    ):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(send, range(6)))
        server.terminate()
    assert min(answers) >= 20
