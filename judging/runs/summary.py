"""A run as pages and the API report it."""

from pydantic import Field

from jobs.models import Job
from jobs.progress import JobProgress, progress_of
from judging.engine.estimate import Estimate
from judging.engine.progress import Tally
from judging.runs.start import KIND, Over


class RunReport(JobProgress):
    judged: int = Field(description="Items with a result, cached ones and abstentions included.")
    cached: int
    abstained: int = Field(description="Of the items that this run asked about.")
    failed: int = Field(description="Items whose calls kept failing. Another run tries them again.")
    calls: int
    cost_usd: float | None = Field(description="So far. Null when the model's price is not known.")
    prompt_version: str | None = Field(description="Of the first scheme.")
    prompt_version_by_schema: dict[str, str]
    estimated_cost: Estimate | None


def report_of(job: Job) -> RunReport:
    """Any job that calls models will do."""
    tally, parts = Tally.of(job), job.params["parts"] if job.kind == KIND else []
    own = {"title": _title(job), "progress_url": job.project.url("api-judge-run", job.pk)} if parts else {}
    return RunReport(
        **progress_of(job).model_dump() | own,
        judged=tally.judged,
        cached=tally.cached,
        abstained=tally.abstained,
        failed=tally.failed,
        calls=tally.calls,
        cost_usd=None if tally.unpriced_calls else tally.cost_usd,
        prompt_version=parts[0]["public_id"] if parts else None,
        prompt_version_by_schema={part["selection"]["scheme"]: part["public_id"] for part in parts},
        estimated_cost=job.params["estimate"] if parts else None,
    )


def _title(job: Job) -> str:
    if job.params["parts"][0]["selection"]["over"] == Over.BACKLOG:
        return "Judging the backlog"
    return "Judging some items" if job.params["trial"] else "Judging the labelled items"
