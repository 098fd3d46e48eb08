"""The project file's `triage` block."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from annotation.judgements import Judgements
from annotation.rescoring import rescore
from annotation.settings import TaskSettings
from tenancy.activity import log_activity
from tenancy.blocks import Block
from tenancy.sections import ConfigChange, Section
from triage.conditions import Test, comparisons_of, compile_condition, fields_of

MAX_RULES = 200


class Rule(Block):
    name: str = Field("", max_length=200)
    badge: str = Field("", max_length=200)
    priority: float = 0
    when: dict[str, Any]

    @model_validator(mode="after")
    def _condition_is_sound(self) -> Self:
        compile_condition(self.when)
        return self

    @property
    def title(self) -> str:
        return self.name or self.badge or f"Rule on {next(fields_of(self.when))}"

    @property
    def reason(self) -> str:
        return self.badge or self.title

    @cached_property
    def matches(self) -> Test:
        return compile_condition(self.when)

    def tells(self, judgements: Judgements) -> bool:
        """Whether a match gives away a verdict or someone's answer."""
        return any(judgements.told_by(path, *values) for path, values in comparisons_of(self.when))


_DEFAULT_RULES = (
    ("Agent errored", 100, {"field": "status", "in": ["error", "failed", "failure"]}),
    ("Negative feedback", 80, {"field": "feedback", "in": ["thumbs_down", "negative", "down", "👎"]}),
    ("Low score", 60, {"field": "score", "lt": 0.5}),
)


class Triage(Block):
    enabled: bool = True
    order: Literal["desc", "asc"] = "desc"
    default_priority: float = 0
    show_badge: bool = True
    rules: tuple[Rule, ...] = Field((), max_length=MAX_RULES)
    signal_field: str = ""
    invert_signal: bool = False

    @field_validator("order", "signal_field", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: Any) -> Any:
        if not isinstance(value, str):
            return value
        return value.strip().lower() if info.field_name == "order" else value.strip()

    @cached_property
    def rules_in_force(self) -> tuple[Rule, ...]:
        if self.rules or self.signal_field:
            return self.rules
        return tuple(Rule(name=name, priority=priority, when=when) for name, priority, when in _DEFAULT_RULES)

    def telling(self, task: TaskSettings) -> set[str]:
        """The titles of the rules that give a judgement away, and the empty one if `signal_field` does."""
        judgements = Judgements(task)
        titles = {rule.title for rule in self.rules_in_force if rule.tells(judgements)}
        return titles | {""} if judgements.told_by(self.signal_field) else titles


class TriageSettings(Section):
    # Without the block, items are served in order of arrival.
    triage: Triage = Field(default_factory=lambda: Triage(enabled=False))

    def stored(self, change: ConfigChange, previous: Self) -> None:
        if self.triage.model_dump() != previous.triage.model_dump():
            rules = ", ".join(f"{rule.title} ({rule.priority:g})" for rule in self.triage.rules_in_force)
            summary = (
                f"Set the triage rules: {rules or 'none'}" if self.triage.enabled else "Turned triage off"
            )
            log_activity(change.project, change.actor, "rules.changed", summary)
            rescore(change.project)
