"""Where a hand-off stands, for its page and the API."""

from datetime import datetime
from statistics import median
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from annotation.models import UNLIMITED, Label, Lane
from annotation.settings import TaskSettings
from calibration.handoff.models import UNASKED_STOPS, Certificate, Handoff
from calibration.handoff.plan import Plan
from calibration.handoff.settings import HandoffSettings
from calibration.handoff.switching import best_certificate
from calibration.shares import read_share
from stats.drift import ALARM
from tenancy.api import Body
from tenancy.errors import Conflict
from tenancy.models import Project
from ui.formats import percent

LABELS_TIMED, LABELS_LOOKED_AT = 1000, 20_000
CERTIFICATES_LISTED = 20


class HandoffBody(Body):
    scheme: str = ""
    judges: list[str] = Field([], description="The scheme's current judge unless given.")
    max_error: float = Field(0.1, description="The tolerated share of wrong labels among settled items.")
    confidence: float = 0.9
    checkpoints: list[int] = Field(
        [100, 250, 500, 1000], description="Numbers of audit labels at which to test."
    )
    email: bool = Field(True, description="Whether managers are emailed when it stops.")
    webhook_url: str | None = Field(
        None, description="Never sent back. Absent keeps it; an empty one removes it."
    )

    _as_typed = field_validator("max_error", "confidence", mode="before")(read_share)


class CurvePoint(BaseModel):
    error: float
    share: float


class TestedLabel(BaseModel):
    label: Any
    accepted: int
    wrong: int


class CertificateReply(BaseModel):
    id: int
    created_at: datetime
    judges: list[str]
    versions: list[str]
    max_error: float
    confidence: float
    audit_labels: int
    trained_on: int
    tested_on: int
    threshold: float | None = Field(description="Null if nothing could be certified.")
    share: float = Field(description="Of the traffic that no rule flags.")
    by_label: list[TestedLabel]
    curve: list[CurvePoint]
    active: bool
    checks: int = Field(description="Settled items that the audit has checked since.")
    wrong: int
    drift_evidence: float = Field(description=f"The hand-off stops when this reaches {ALARM:g}.")
    stopped_at: datetime | None
    stop_cause: str
    stop_reason: str
    returned: int


class HandoffReply(BaseModel):
    state: Literal["not_set_up", "not_yet", "certified", "on"]
    message: str
    obstacle: str = Field("", description="What has to be put right before it can go on.")
    settings: HandoffBody | None = None
    has_webhook: bool = False
    audit_labels: int = 0
    audit_items: int = Field(0, description="Unflagged traces in the audit, labelled or not.")
    more_labels: int | None = Field(None, description="About how many more audit labels the next step needs.")
    certificate: CertificateReply | None = Field(
        None, description="The one in force, else the best, else the last."
    )
    better_share: float | None = Field(
        None, description="What switching on again, to a newer one, would hand off."
    )
    last_stop: CertificateReply | None = Field(None, description="If Assay stopped it and it is still off.")
    settled: int = 0
    hours_saved: float | None = Field(None, description="Null until reviewers' labels have been timed.")
    history: list[CertificateReply] = []


def status_of(project: Project) -> HandoffReply:
    settings, state = HandoffSettings.of(project).handoff, Handoff.objects.first()
    if settings is None or state is None:
        return HandoffReply(
            state="not_set_up", message="Choose the judges and the error that you can tolerate."
        )
    history = list(Certificate.objects.defer("jury").order_by("-pk")[:CERTIFICATES_LISTED])
    stopped = max(
        (each for each in history if each.stopped_at), key=lambda each: each.stopped_at or 0, default=None
    )
    status = HandoffReply(
        state="not_yet",
        message="Not yet.",
        obstacle=state.obstacle,
        settings=HandoffBody(**settings.model_dump(include=set(HandoffBody.model_fields))),
        has_webhook=bool(state.webhook_url),
        audit_labels=state.audit_labels,
        audit_items=state.audit_items,
        settled=state.settled,
        hours_saved=_hours_saved(project, state.settled),
        history=[_describe(each) for each in history],
    )
    try:
        _add_progress(status, Plan.of(project))
    except Conflict as obstacle:
        status.obstacle = obstacle.message
    if stopped and status.state != "on" and stopped.stop_cause in UNASKED_STOPS:
        status.last_stop = _describe(stopped)
    return status


def _add_progress(status: HandoffReply, plan: Plan) -> None:
    best, active = best_certificate(plan), Certificate.objects.filter(active=True).first()
    if chosen := active or best:
        status.state, status.certificate = "on" if active else "certified", _describe(chosen)
        status.message = (
            f"The judge {'settles' if active else 'can settle'} {percent(chosen.share)} of the traffic "
            f"that no rule flags. With {chosen.terms['confidence'] * 100:g}% confidence, at most "
            f"{chosen.terms['max_error'] * 100:g}% of those labels are wrong."
        )
        status.better_share = best.share if best and best.share > chosen.share else None
        return
    last = plan.certificates().last()
    status.certificate = _describe(last) if last else None
    ahead = [each for each in plan.settings.checkpoints if each > (last.audit_labels if last else 0)]
    if last and last.labels_missing is None:
        status.message = (
            f"Not at this error. On {last.audit_labels:,} audit labels the judge is wrong too often, "
            "or no better than chance. Skipped and tied items count as wrong. "
            "Tolerate more error, improve the rubric, or add a judge."
        )
        return
    needed = last.audit_labels + (last.labels_missing or 0) if last else 0
    checkpoint = next((each for each in ahead if each >= needed), None)
    status.more_labels = max(0, (checkpoint or needed) - status.audit_labels)
    if checkpoint is None:
        status.message = (
            f"Not yet; about {status.more_labels:,} more audit labels. Add a checkpoint at {needed:,}."
        )
    elif status.more_labels:
        status.message = f"Not yet; about {status.more_labels:,} more audit labels."
    else:
        status.message = "A checkpoint has been reached, and the judge is about to be tested."


def _describe(certificate: Certificate) -> CertificateReply:
    return CertificateReply.model_validate(certificate.terms | vars(certificate))


def _hours_saved(project: Project, settled: int) -> float | None:
    """By the median of recent labels, which a tab left open overnight cannot inflate."""
    # Imported labels have no time, and there may be very many of them to look through.
    oldest = Label.objects.order_by("-pk").values_list("pk", flat=True)[LABELS_LOOKED_AT:].first() or 0
    recent = Label.objects.filter(pk__gt=oldest, seconds__isnull=False)
    timed = recent.exclude(lane=Lane.ADJUDICATION).order_by("-pk")
    seconds = [each or 0.0 for each in timed.values_list("seconds", flat=True)[:LABELS_TIMED]]
    people = TaskSettings.of(project).annotators_per_item
    return settled * (1 if people == UNLIMITED else people) * median(seconds) / 3600 if seconds else None
