"""What is asked for, and what comes back."""

from datetime import date, datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from stats.figure import Figure
from tenancy.api import Body


class Traffic(Body):
    """Which traces a figure is about."""

    since: date | None = Field(None, description="Traces that arrived on or after this day, in UTC.")
    until: date | None = Field(None, description="Traces that arrived on or before this day, in UTC.")
    where: str = Field("", max_length=400, description="Traces with this value of a field, as field=value.")

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is after until.")
        if self.where and "=" not in self.where[1:]:
            raise ValueError("where should be written field=value, such as model=gpt-5.")
        return self


class EstimatesQuery(Traffic):
    by: str = Field("", max_length=200, description="A field to break the figures down by.")


class SliceFigures(BaseModel):
    n_items: int = Field(description="Traces that the figures speak for.")
    n_audit: int = Field(description="Blind audit labels behind them.")
    rates: dict[str, Figure] = Field(description="What people would say of all these traces.")
    raw_rates: dict[str, float | None] = Field(description="What the judge says, uncorrected.")
    kappa: Figure
    accuracy: Figure


class NamedSlice(SliceFigures):
    name: str | None = Field(description="The week's Monday, or the field's value. Null where it is absent.")


class NonResponse(BaseModel):
    skipped: int
    other: int = Field(
        description="Tied, left unanswered, changed by a resend, or seen with its verdict first."
    )
    share: float


class TighterInterval(BaseModel):
    margin: float = Field(description="A half-width for the least certain rate.")
    more_labels: int


class EstimatedJudge(BaseModel):
    name: str
    version: str
    judged_share: float = Field(description="Of the traffic.")
    corrects: bool = Field(description="Whether it has judged enough of the traffic to sharpen the rates.")
    abstained: int = Field(description="Audit items on which it gave no answer; kappa leaves them out.")


class SchemeEstimates(SliceFigures):
    n_not_covered: int = Field(description="Traces that the audit has not reached, which the figures omit.")
    n_audit_left: int = Field(description="Audit items that more reviewing would add to the sample.")
    non_response: NonResponse
    judge: EstimatedJudge | None
    reviewed_rates: dict[str, float | None] = Field(
        description="On reviewed items. These describe the queue."
    )
    tighter: TighterInterval | None
    by_week: list[NamedSlice]
    by_field: list[NamedSlice]
    computed_at: datetime
