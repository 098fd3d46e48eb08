"""The project file's `handoff` block."""

from typing import Any, Self

from pydantic import Field, field_validator

from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from calibration.handoff.models import Handoff
from calibration.shares import read_share
from tenancy.blocks import Block
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.sections import ConfigChange, Section

MAX_JUDGES = 20
MAX_CHECKPOINTS = 20
MIN_CHECKPOINT = 20


class HandoffPlan(Block):
    # The first single-choice scheme, unless given.
    scheme: str = ""
    # The scheme's current judge, unless given.
    judges: tuple[str, ...] = Field((), max_length=MAX_JUDGES)
    max_error: float = Field(0.1, ge=0.001, le=0.5)
    confidence: float = Field(0.9, ge=0.5, le=0.999)
    checkpoints: tuple[int, ...] = Field((100, 250, 500, 1000), min_length=1, max_length=MAX_CHECKPOINTS)
    email: bool = True
    # It is often a secret, so it is moved to an encrypted row. Absent leaves that as it is; "" removes it.
    webhook_url: str | None = Field(None, max_length=2000)

    @field_validator("max_error", "confidence", mode="before")
    @classmethod
    def _share_or_percentage(cls, value: Any) -> Any:
        return read_share(value)

    @field_validator("judges", "checkpoints", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int) else value

    @field_validator("judges", "checkpoints")
    @classmethod
    def _in_order(cls, values: tuple[Any, ...]) -> tuple[Any, ...]:
        if any(isinstance(value, int) and not MIN_CHECKPOINT <= value <= 1_000_000 for value in values):
            raise ValueError(f"each is a number of audit labels, from {MIN_CHECKPOINT} to 1,000,000.")
        return tuple(sorted(set(values)))

    def scheme_in(self, project: Project) -> Scheme:
        task = TaskSettings.of(project)
        named = [task.scheme(self.scheme)] if self.scheme else task.annotation_schemes
        if (scheme := next((each for each in named if each.categories), None)) is None:
            raise Refused("It needs a radio, select or likert scheme. Add one, or remove the hand-off.")
        return scheme


class HandoffSettings(Section):
    handoff: HandoffPlan | None = None

    def to_store(self, change: ConfigChange) -> Self:
        from tenancy.outbound import address_of, allow_address

        if self.handoff is None:
            Handoff.objects.all().delete()
            return self
        try:
            self.handoff.scheme_in(change.project)
        except Refused as refusal:
            raise Refused(f"handoff: {refusal.message}") from None
        state, _ = Handoff.objects.get_or_create(project=change.project)
        if self.handoff.webhook_url is None:
            return self
        if url := change.expand(self.handoff.webhook_url, sent_to=None).strip():
            address_of(url)
            if change.by_operator or (change.actor and change.actor.is_operator):
                allow_address(change.project.organisation, url)
        state.webhook_url = url
        state.save(update_fields=["webhook_url"])
        rest = self.handoff.model_dump(exclude_unset=True, exclude={"webhook_url"})
        return self.model_copy(update={"handoff": HandoffPlan(**rest)})

    def stored(self, change: ConfigChange, previous: Self) -> None:
        from calibration.handoff.tending import plan_may_have_changed

        if self.handoff or previous.handoff:
            plan_may_have_changed(change.project)
