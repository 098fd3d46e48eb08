from celery import shared_task
from django_scopes import scopes_disabled

from jobs import runner
from tenancy.ratelimit import redis_client


@shared_task(name="jobs.advance")
def advance(job_id: int, turn: int) -> None:
    runner.advance(job_id, turn)


@shared_task(name="jobs.tick")
def tick() -> None:
    """Beat's only task. A wiped Redis just makes everything periodic due at once."""
    with scopes_disabled():
        runner.wake_due_jobs()
    for name, (seconds, _) in runner.periodic.items():
        if redis_client().set(f"assay:periodic:{name}", 1, nx=True, ex=seconds):
            run_periodic.apply_async([name], expires=max(seconds, 60))


@shared_task(name="jobs.periodic")
def run_periodic(name: str) -> None:
    with runner.exclusive(name) as mine, scopes_disabled():
        if mine:
            runner.periodic[name][1]()
