"""Holding a production figure to a threshold, for users' CI."""

from datetime import timedelta
from typing import Any, Literal, Self

from django.utils import timezone
from pydantic import BaseModel, Field, field_validator, model_validator

from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from calibration.estimates.figures import Estimator, estimated_schemes
from calibration.estimates.shapes import EstimatesQuery, Traffic
from calibration.shares import read_share
from judging.versions import current_version
from stats.figure import Figure
from stats.production import labels_for_margin
from tenancy.errors import Refused
from tenancy.models import Project
from triage.audit.sample import FILL_THE_GAPS
from ui.formats import percent, with_interval

# A figure that leaves out more of the traffic asked about than this decides nothing.
MAX_NOT_COVERED = 0.2
MAX_FORECAST = 100_000
# With fewer labels the value is too unsure to tell how far it is from the threshold.
LABELS_TO_FORECAST = 10

Result = Literal["passed", "failed", "inconclusive"]


class ThresholdCheck(Traffic):
    scheme: str = Field("", description="Needed only when the project has several.")
    metric: Literal["rate", "kappa", "accuracy"] = Field("rate", description="rate, kappa or accuracy.")
    label: str = Field("", description="The label whose rate is checked.")
    at_least: float | None = Field(None, description="Such as 0.9 or 90%.")
    at_most: float | None = Field(None, description="Such as 0.05 or 5%.")
    days: int | None = Field(
        None, ge=1, le=36_500, description="Traces of the last so many days, today included."
    )
    decide_on: Literal["interval", "estimate"] = Field(
        "interval",
        description="Whether the whole 95% interval must meet the threshold, or only the estimate.",
    )

    @field_validator("at_least", "at_most", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        return read_share(value)

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("Give either at_least or at_most.")
        if (self.metric == "rate") != bool(self.label):
            raise ValueError("Give the label whose rate is to be checked, or the metric kappa or accuracy.")
        if self.days and self.since:
            raise ValueError("Give either days or since.")
        return self


class CheckResult(BaseModel):
    passed: bool
    result: Result
    message: str
    figure: Figure


def check_threshold(project: Project, check: ThresholdCheck) -> CheckResult:
    """Always works from the latest labels."""
    scheme = scheme_to_estimate(project, check.scheme)
    since = timezone.now().date() - timedelta(days=check.days - 1) if check.days else check.since
    query = EstimatesQuery(since=since, until=check.until, where=check.where)
    label = _label_named(scheme, check.label) if check.label else None
    estimator = Estimator(scheme, current_version(project, scheme.name), query)
    if check.label:
        bounded = estimator.rate(label, estimator.traffic, estimator.audited)
    else:
        bounded = estimator.agreement(estimator.audited, estimator.pairs)[check.metric == "accuracy"]
    figure = bounded.figure
    name = f"The rate of {label}" if check.label else f"The judge's {check.metric}"

    def answer(result: Result, message: str) -> CheckResult:
        return CheckResult(passed=result == "passed", result=result, message=message, figure=figure)

    total = int(estimator.traffic.size.sum()) + estimator.n_not_covered
    if not total:
        return answer("inconclusive", "No trace matches.")
    if figure.low is None or figure.high is None or bounded.least is None or bounded.most is None:
        return answer("inconclusive", f"{name} is not known. {figure.reason or ''}".strip())
    if estimator.n_not_covered > MAX_NOT_COVERED * total:
        return answer(
            "inconclusive", f"The audit has yet to reach {estimator.n_not_covered:,} of {total:,} traces."
        )

    kind = "number" if check.metric == "kappa" else "percent"
    threshold = check.at_least if check.at_least is not None else check.at_most or 0.0
    side = 1 if check.at_least is not None else -1
    ends = (figure.low, figure.high) if check.decide_on == "interval" else (bounded.least, bounded.most)
    meets = [side * (end - threshold) >= -1e-12 for end in ends]
    found = f"{name} is {with_interval(figure, kind)} on {figure.n:,} audit labels"
    limit = f"{threshold:g}" if kind == "number" else f"{threshold * 100:g}%"
    wanted = f"at least {limit}" if side > 0 else f"at most {limit}"
    if all(meets):
        return answer("passed", f"{found}, which is {wanted}.")
    if not any(meets):
        return answer("failed", f"{found}; it should be {wanted}.")
    # How far the threshold is from the middle of what the value could be.
    distance = abs((bounded.least + bounded.most) / 2 - threshold)
    more = labels_for_margin(figure, max(distance, 1e-6), bounded.doubt)
    labels = "label" if more == 1 else "labels"
    advice = (
        f" About {more:,} more audit {labels} would tell."
        if more and more <= MAX_FORECAST and figure.n >= LABELS_TO_FORECAST
        else ""
    )
    if bounded.doubt:
        missing = percent(estimator.non_response().share)
        advice += f" {missing} of the audit's items have no usable label. {FILL_THE_GAPS}"
    return answer("inconclusive", f"{found}, so it may or may not be {wanted}.{advice}")


def scheme_to_estimate(project: Project, name: str) -> Scheme:
    schemes = estimated_schemes(project)
    if name:
        if (scheme := TaskSettings.of(project).scheme(name)) not in schemes:
            raise Refused(f"{name} is a {scheme.annotation_type} scheme, which has no production figures.")
        return scheme
    if len(schemes) != 1:
        names = ", ".join(scheme.name for scheme in schemes)
        raise Refused(f"Say which scheme: {names}." if schemes else "The project has no scheme with labels.")
    return schemes[0]


def _label_named(scheme: Scheme, text: str) -> Any:
    value = scheme.clean(text)
    if isinstance(value, list) and len(value) != 1:
        raise Refused("Check one label at a time.")
    return value[0] if isinstance(value, list) else value
