"""The keys of the project file that say which model judges what, and for how much."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from judging.connections import EndpointType, ModelOptions, ModelSettings, store_model
from tenancy.blocks import Block, did_you_mean
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.secret_store import UnsetVariable
from tenancy.sections import ConfigChange, Section

MAX_SAMPLES = 100
MAX_RUBRIC_LENGTH = 100_000
NEEDS_CAP = (
    "Judging the backlog or new arrivals needs a cap first. Set ai_budget.cap_usd or ai_budget.cap_calls."
)

Dollars = Annotated[float, Field(ge=0, le=1e9)]


class AiSupport(Block):
    enabled: bool = True
    endpoint_type: EndpointType = "openai"
    ai_config: ModelOptions = ModelOptions()

    @property
    def settings(self) -> ModelSettings:
        given = self.ai_config.model_dump(include=set(ModelOptions.model_fields), exclude_unset=True)
        return ModelSettings(endpoint_type=self.endpoint_type, **given)

    def to_store(self, change: ConfigChange, key: str, before: "AiSupport | None") -> "AiSupport | None":
        if not self.ai_config.model:
            if self.enabled:
                change.warnings.append(f"{key}.ai_config names no model, so none is connected.")
            return None
        try:
            stored = store_model(self.settings, change)
        except UnsetVariable as unset:
            outcome = "The model is left as it was." if before else "No model is connected yet."
            change.warnings.append(f"{key}: {unset} {outcome}")
            return before
        except Refused as refusal:
            raise Refused(f"{key}.ai_config: {refusal}") from None
        options = stored.model_dump(exclude={"endpoint_type"}, exclude_unset=True)
        return self.model_copy(update={"ai_config": ModelOptions(**options)})


class JudgedScheme(Block):
    rubric: str = Field("", max_length=MAX_RUBRIC_LENGTH)


class FewShot(Block):
    harmless_keys = frozenset({"min_agreement"})

    enabled: bool = False
    max_examples: int = Field(5, ge=1, le=50)


class Inline(Block):
    enabled: bool = False
    # None of them named means all.
    schemas: tuple[str, ...] = ()
    compute_on_demand: bool = False

    @field_validator("schemas", mode="before")
    @classmethod
    def _one_name_alone(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names


class Arrivals(Block):
    enabled: bool = False
    share: float = Field(1.0, gt=0, le=1)


class JudgeAlignment(Block):
    harmless_keys = frozenset({"enabled"})

    ai_support: AiSupport | None = None
    # Its keys are also the schemes to judge; with none, every single-choice scheme is.
    schemas: dict[str, JudgedScheme] = {}
    k_samples: int = Field(1, ge=1, le=MAX_SAMPLES)
    few_shot: FewShot = FewShot()
    inline: Inline = Inline()
    arrivals: Arrivals = Arrivals()

    @field_validator("schemas", mode="before")
    @classmethod
    def _short_forms(cls, schemas: Any) -> Any:
        if isinstance(schemas, list) and all(isinstance(name, str) for name in schemas):
            return {name: {} for name in schemas}
        if isinstance(schemas, Mapping):
            return {
                name: {"rubric": each} if isinstance(each, str) else each or {}
                for name, each in schemas.items()
            }
        return schemas

    def rubric(self, scheme: str) -> str:
        return self.schemas.get(scheme, JudgedScheme()).rubric


class Budget(Block):
    cap_usd: Dollars | None = None
    cap_calls: int | None = Field(None, ge=0, le=10**12)
    # {part of a model's name: [input, output]}, in dollars per million tokens.
    prices: dict[str, tuple[Dollars, Dollars]] = {}

    @property
    def capped(self) -> bool:
        return self.cap_usd is not None or self.cap_calls is not None


class JudgeSettings(Section):
    ai_support: AiSupport | None = None
    judge_alignment: JudgeAlignment = JudgeAlignment()
    ai_budget: Budget = Budget()

    @model_validator(mode="after")
    def _arrivals_are_capped(self) -> Self:
        if self.judge_alignment.arrivals.enabled and not self.ai_budget.capped:
            raise ValueError(f"judge_alignment.arrivals: {NEEDS_CAP}")
        return self

    @cached_property
    def model(self) -> ModelSettings | None:
        support = self.judge_alignment.ai_support or self.ai_support
        return support.settings if support and support.enabled else None

    def to_store(self, change: ConfigChange) -> Self:
        before = JudgeSettings.of(change.project)
        # Only what was sent: the operator's change of another key must not allow a tenant's address.
        values = {key: getattr(self, key) for key in self.model_fields_set & type(self).model_fields.keys()}
        if "ai_support" in change.keys and self.ai_support:
            values["ai_support"] = self.ai_support.to_store(change, "ai_support", before.ai_support)
        if "judge_alignment" in change.keys:
            self._warn_of_unknown_schemes(change)
            if own := self.judge_alignment.ai_support:
                stored = own.to_store(change, "judge_alignment.ai_support", before.judge_alignment.ai_support)
                values["judge_alignment"] = _with_support(self.judge_alignment, stored)
        return type(self)(**values)

    def _warn_of_unknown_schemes(self, change: ConfigChange) -> None:
        known = [each.name for each in TaskSettings.of(change.project).annotation_schemes if each.judgeable]
        alignment = self.judge_alignment
        for key, names in (("schemas", alignment.schemas), ("inline.schemas", alignment.inline.schemas)):
            change.warnings += [
                f"judge_alignment.{key} names {name!r}, which is not a scheme that a judge can answer."
                f"{did_you_mean(name, known)}"
                for name in names
                if name not in known
            ]

    def stored(self, change: ConfigChange, previous: Self) -> None:
        from judging import versions
        from judging.runs import arrivals, start

        versions.follow_settings(change.project, previous, actor=change.actor)
        if change.keys & type(self).model_fields.keys():
            arrivals.follow_settings(change.project, previous, actor=change.actor)
        if previous.model and self.model and previous.model.identity != self.model.identity:
            start.abandon_stalled_runs(change.project, previous.model)


def _with_support(alignment: JudgeAlignment, support: AiSupport | None) -> JudgeAlignment:
    given = {key: getattr(alignment, key) for key in alignment.model_fields_set}
    return JudgeAlignment(**given | {"ai_support": support})


def judged_schemes(project: Project) -> list[Scheme]:
    named = JudgeSettings.of(project).judge_alignment.schemas
    return [
        scheme
        for scheme in TaskSettings.of(project).annotation_schemes
        if (scheme.judgeable and scheme.name in named if named else scheme.categories is not None)
    ]
