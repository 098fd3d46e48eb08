"""Comparisons, trials and proposals as JSON."""

from typing import Any

from pydantic import BaseModel

from jobs.models import Job
from jobs.progress import JobProgress, progress_of
from judging.alignment.pairs import show
from judging.alignment.replies import JudgeAgreement, JudgedPair, agreement_reply, pair_reply
from judging.alignment.report import build_report
from judging.workbench.comparison import (
    Change,
    Comparison,
    Conclusion,
    Outcomes,
    PairedTest,
    compare,
    trial_results,
)
from judging.workbench.models import Method, Proposal, Trial
from tenancy.access import Access


class PairedTestReply(BaseModel):
    n: int
    fixed: int
    broke: int
    # Of McNemar's exact test. Null when a version has only been tried.
    p_value: float | None
    conclusion: Conclusion


def _test_fields(test: PairedTest) -> dict[str, Any]:
    return {name: getattr(test, name) for name in PairedTestReply.model_fields}


class VersionComparison(PairedTestReply):
    before: str
    after: str
    agreement_before: JudgeAgreement
    agreement_after: JudgeAgreement
    on_audit: PairedTestReply
    n_learned_from: int


def comparison_reply(comparison: Comparison) -> VersionComparison:
    return VersionComparison(
        **_test_fields(comparison.test),
        before=comparison.before.version.public_id,
        after=comparison.after.version.public_id,
        agreement_before=agreement_reply(comparison.agreement_before),
        agreement_after=agreement_reply(comparison.agreement_after),
        on_audit=PairedTestReply(**_test_fields(comparison.on_audit)),
        n_learned_from=comparison.learned_from,
    )


class ChangedItem(BaseModel):
    change: Change | None
    before: JudgedPair | None
    after: JudgedPair


def outcomes_reply(access: Access, rows: list[Outcomes]) -> list[ChangedItem]:
    show(access, [row.after for row in rows])
    return [
        ChangedItem(
            change=row.change,
            before=pair_reply(row.before) if row.before else None,
            after=pair_reply(row.after),
        )
        for row in rows
    ]


class TrialReply(BaseModel):
    id: int
    prompt_version: str
    job: JobProgress | None
    # Empty until the job is done.
    items: list[ChangedItem]


def trial_reply(access: Access, trial: Trial) -> TrialReply:
    return TrialReply(
        id=trial.pk,
        prompt_version=trial.version.public_id,
        job=_progress(trial.job),
        items=outcomes_reply(access, trial_results(trial).rows) if trial.is_done else [],
    )


class ProposalReply(BaseModel):
    id: int
    scheme: str
    method: Method
    state: Proposal.State
    base_version: str
    prompt_version: str | None
    rubric: str | None
    note: str
    job: JobProgress | None
    # Null until it has been scored, and in lists.
    comparison: VersionComparison | None = None


def proposal_reply(proposal: Proposal) -> ProposalReply:
    version = proposal.version
    return ProposalReply(
        id=proposal.pk,
        scheme=proposal.base.scheme,
        method=Method(proposal.method),
        state=Proposal.State(proposal.state),
        base_version=proposal.base.public_id,
        prompt_version=version.public_id if version else None,
        rubric=version.rubric if version else None,
        note=version.note if version else "",
        job=_progress(proposal.job),
    )


def score_of(access: Access, proposal: Proposal) -> Comparison | None:
    if proposal.version is None or not proposal.is_scored:
        return None
    return compare(build_report(access.project, asked=proposal.version), proposal.base, proposal.version)


def _progress(job: Job | None) -> JobProgress | None:
    return progress_of(job) if job else None
