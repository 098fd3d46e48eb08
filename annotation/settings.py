"""The keys of the project file that say what is asked of whom, and in what order."""

from collections.abc import Mapping
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from annotation.display import DisplaySettings
from annotation.models import UNLIMITED
from annotation.schemes import AnyScheme, Scheme
from annotation.schemes.base import first_repeated, quote
from tenancy.blocks import Block, did_you_mean
from tenancy.errors import Refused
from tenancy.sections import ConfigChange, Section

MAX_ANNOTATORS = 1000


class Strategy(StrEnum):
    PRIORITY = "priority"
    FIXED_ORDER = "fixed_order"
    RANDOM = "random"
    LEAST_ANNOTATED = "least_annotated"


# Potato's other strategies. A project that names one still loads, with a warning.
_UNSUPPORTED_STRATEGIES = (
    *("max_diversity", "active_learning", "llm_confidence", "category_based", "diversity_clustering"),
    *("batch", "psychometric", "model_review", "engine"),
)


class OverlapSample(Block):
    """A share of the items that more people label, so that their agreement can be measured."""

    fraction: float = Field(ge=0, le=1)
    count: int = Field(2, ge=1, le=MAX_ANNOTATORS)
    seed: int = 0


class AnnotatorsPerItem(Block):
    # 0 and -1 mean no limit.
    default: int = Field(1, ge=-1, le=MAX_ANNOTATORS)
    overlap_sample: OverlapSample | None = None

    @model_validator(mode="before")
    @classmethod
    def _number_alone(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping | cls) else {"default": data}


class Reclaim(Block):
    # Leases always expire.
    harmless_keys = frozenset({"enabled"})

    timeout_hours: float = Field(0.5, gt=0, le=24 * 365)


class Audit(Block):
    share: float = Field(0.2, ge=0, le=1)


class TaskSettings(Section, DisplaySettings):
    annotation_task_name: str = Field("", max_length=200)
    annotation_guidelines: str = ""
    annotation_schemes: tuple[AnyScheme, ...] = ()
    # Schemes that were removed after being answered. They keep their labels' meaning, and their names.
    retired_schemes: tuple[AnyScheme, ...] = ()

    assignment_strategy: str = Strategy.PRIORITY
    random_seed: int = 0
    num_annotators_per_item: AnnotatorsPerItem = AnnotatorsPerItem()
    max_annotations_per_item: int | None = Field(None, ge=-1, le=MAX_ANNOTATORS)
    min_annotators_per_instance: int | None = Field(None, ge=-1, le=MAX_ANNOTATORS)
    max_annotations_per_user: int | None = Field(None, ge=-1)
    instance_reclaim: Reclaim = Reclaim()
    audit: Audit = Audit()
    retention_days: int | None = Field(None, ge=1, le=36_500)

    @field_validator("annotation_schemes")
    @classmethod
    def _names_differ(cls, schemes: tuple[Scheme, ...]) -> tuple[Scheme, ...]:
        if name := first_repeated(scheme.name for scheme in schemes):
            raise ValueError(f"two schemes are named {name!r}; give each its own name.")
        return schemes

    @field_validator("assignment_strategy", mode="before")
    @classmethod
    def _known_strategy(cls, value: Any) -> str:
        name = str(value.get("name", "") if isinstance(value, Mapping) else value).strip().lower()
        if name not in (*Strategy, *_UNSUPPORTED_STRATEGIES):
            hint = did_you_mean(name, [strategy.value for strategy in Strategy])
            raise ValueError(f"{name!r} is not a strategy. Use one of {', '.join(Strategy)}.{hint}")
        return name

    @cached_property
    def strategy(self) -> Strategy:
        supported = self.assignment_strategy not in _UNSUPPORTED_STRATEGIES
        return Strategy(self.assignment_strategy) if supported else Strategy.PRIORITY

    @cached_property
    def annotators_per_item(self) -> int:
        """The cap outside the overlap sample, whichever key sets it."""
        per_item = self.num_annotators_per_item
        own = per_item.default if "default" in per_item.model_fields_set else None
        caps = (own, self.max_annotations_per_item, self.min_annotators_per_instance, 1)
        cap = next(cap for cap in caps if cap is not None)
        return cap if cap > 0 else UNLIMITED

    @property
    def highest_cap(self) -> int:
        overlap = self.num_annotators_per_item.overlap_sample
        return max(self.annotators_per_item, overlap.count if overlap else 0)

    @property
    def quota(self) -> int | None:
        """How many items one person is served at most."""
        return None if self.max_annotations_per_user == -1 else self.max_annotations_per_user

    @property
    def lease(self) -> timedelta:
        return timedelta(hours=self.instance_reclaim.timeout_hours)

    @property
    def answer_names(self) -> set[str]:
        """A rule that reads or looks for one of these gives no badge to blind reviewers."""
        schemes = self.annotation_schemes
        return {each.name for each in schemes} | {option.name for each in schemes for option in each.options}

    def scheme(self, name: str) -> Scheme:
        for scheme in self.annotation_schemes:
            if scheme.name == name:
                return scheme
        names = [scheme.name for scheme in self.annotation_schemes]
        known = f"The schemes are {', '.join(names)}." if names else "The project has no schemes yet."
        raise Refused(f"There is no scheme {quote(name)}. {known}{did_you_mean(name, names)}")

    def to_store(self, change: ConfigChange) -> Self:
        from annotation.scheme_changes import retire_removed_schemes

        if "assignment_strategy" in change.keys and self.assignment_strategy in _UNSUPPORTED_STRATEGIES:
            change.warnings.append(
                f"assignment_strategy {self.assignment_strategy} is not supported; priority is used instead."
            )
        retired = retire_removed_schemes(TaskSettings.of(change.project), self, change.warnings)
        return (
            self if retired == self.retired_schemes else self.model_copy(update={"retired_schemes": retired})
        )

    def stored(self, change: ConfigChange, previous: Self) -> None:
        from annotation.rescoring import rescore

        project = change.project
        if self.annotation_task_name and self.annotation_task_name != project.name:
            project.name = self.annotation_task_name
            project.save(update_fields=["name"])
        if any(getattr(self, key) != getattr(previous, key) for key in _KEYS_THAT_PLACE_ITEMS):
            rescore(project)


_KEYS_THAT_PLACE_ITEMS = (
    *DisplaySettings.model_fields,
    *("strategy", "random_seed", "annotators_per_item", "num_annotators_per_item", "answer_names"),
)
