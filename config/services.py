"""The long-running processes: a worker and beat."""

from config.celery import app


def run_worker(slots: int) -> None:
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", f"--concurrency={slots}", *quiet])


def run_beat() -> None:
    # The schedule is a few short intervals, so there is nothing worth keeping in a file.
    app.start(["--quiet", "beat", "--scheduler=celery.beat:Scheduler"])
