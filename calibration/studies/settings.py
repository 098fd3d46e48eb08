"""A study's settings, as the project file's `judge_calibration`, the API and the wizard all give them."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from annotation.schemes import Scheme
from annotation.settings import MAX_ANNOTATORS, TaskSettings
from judging.connections import ModelSettings, store_model
from judging.settings import MAX_RUBRIC_LENGTH, MAX_SAMPLES
from tenancy.blocks import Block
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.secret_store import UnsetVariable
from tenancy.sections import ConfigChange, Section

MAX_MODELS = 20
MAX_SAMPLE_SIZE = 100_000
OUTPUT_IS_THE_OPERATORS = (
    "output names files on the server, so only load_project can set it. It was left as it is; "
    "download the files from the report instead."
)

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class StudyModel(ModelSettings):
    max_tokens: int = Field(1000, ge=1, le=200_000)


class StudySampling(Block):
    strategy: Annotated[Literal["random", "stratified", "all"], AnyCase] = "random"
    sample_size: int = Field(200, ge=1, le=MAX_SAMPLE_SIZE)
    seed: int = Field(42, ge=-(2**53), le=2**53)
    stratify_by: str = Field("", max_length=200, description="A field; else the first model's answer.")


class StudyHuman(Block):
    num_raters: int = Field(1, ge=1, le=MAX_ANNOTATORS)
    gold: Annotated[Literal["single", "majority"], AnyCase] = "single"


class StudyBins(Block):
    n_bins: int = Field(10, ge=1, le=100)


def _plain_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\\" in name or not name.isprintable():
        raise ValueError("should be a file's name, without a folder. The folder goes in output.dir.")
    return name


FileName = Annotated[str, Field(max_length=200), AfterValidator(_plain_name)]


class StudyFiles(Block):
    labels: FileName = "llm_labels.jsonl"
    report_json: FileName = "report.json"
    report_html: FileName = "report.html"

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({self.labels, self.report_json, self.report_html}) < 3:
            raise ValueError("two of the files have the same name; give each its own.")
        return self


class StudyOutput(Block):
    dir: str = Field("judge_calibration_output", min_length=1, max_length=1000)
    files: StudyFiles = StudyFiles()


class StudySettings(Block):
    harmless_keys = frozenset({"state_dir"})

    enabled: bool = False
    prompt: str = Field("", max_length=MAX_RUBRIC_LENGTH)
    models: tuple[StudyModel, ...] = Field((), max_length=MAX_MODELS)
    k_samples: int = Field(5, ge=1, le=MAX_SAMPLES)
    max_items: int | None = Field(None, ge=1, le=10**9)
    fraction: float | None = Field(None, gt=0, le=1)
    sampling: StudySampling = StudySampling()
    human: StudyHuman = StudyHuman()
    schemas: tuple[str, ...] = Field((), description="None named means all that a judge can answer.")
    calibration: StudyBins = StudyBins()
    output: StudyOutput = Field(StudyOutput(), description="Only the operator's load_project sets it.")

    @field_validator("schemas", "models", mode="before")
    @classmethod
    def _one_alone(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Mapping) else given

    @property
    def judge_names(self) -> list[str]:
        """Each model's name, with what tells it from another of that name."""
        names = []
        for model in self.models:
            twins = [other for other in self.models if other.model == model.model]
            traits = zip(_traits(model), *map(_traits, twins), strict=True)
            differing = ", ".join(own for own, *all_ in traits if len(set(all_)) > 1)
            names.append(f"{model.model} ({differing})" if differing else model.model)
        return names

    @property
    def warnings(self) -> list[str]:
        return [
            f"{name} is asked {self.k_samples} times at temperature 0, so its samples will hardly vary and "
            "its confidence will say nothing. Raise its temperature, or set k_samples to 1."
            for name, model in zip(self.judge_names, self.models, strict=True)
            if self.k_samples > 1 and model.temperature == 0
        ]

    def schemes(self, project: Project) -> list[Scheme]:
        task = TaskSettings.of(project)
        named = [task.scheme(name) for name in dict.fromkeys(self.schemas)]
        for scheme in named:
            if not scheme.judgeable:
                raise Refused(f"A judge cannot answer {scheme.name!r}, a {scheme.annotation_type} scheme.")
        return named or [scheme for scheme in task.annotation_schemes if scheme.judgeable]

    def with_models_stored(self, change: ConfigChange) -> Self:
        """A checked copy whose API keys have moved to encrypted rows."""
        self.schemes(change.project)
        models = []
        for number, model in enumerate(self.models):
            try:
                models.append(store_model(model, change))
            except UnsetVariable as unset:
                if not change.by_operator:
                    raise
                change.warnings.append(f"judge_calibration.models[{number}] was left out: {unset}")
            except Refused as refusal:
                raise Refused(f"models[{number}]: {refusal}") from None
        stored = self.model_copy(update={"models": tuple(models)})
        for name, times in Counter(stored.judge_names).items():
            if times > 1:
                raise Refused(f"models lists {name} twice. Remove one, or give it another temperature.")
        change.warnings += stored.warnings
        return stored

    def with_output(self, output: StudyOutput, change: ConfigChange) -> Self:
        """A copy whose `output` is the operator's, whatever a tenant asked for."""
        if self.output == output:
            return self
        if "output" in self.model_fields_set:
            change.warnings.append(OUTPUT_IS_THE_OPERATORS)
        return self.model_copy(update={"output": output})


def _traits(model: ModelSettings) -> tuple[str, ...]:
    address = urlsplit(model.url)
    return (
        f"t={model.temperature:g}",
        model.endpoint_type,
        address.netloc + address.path,
        f"think={model.think}",
        f"max_tokens={model.max_tokens}",
        f"context_tokens={model.context_tokens}",
    )


class CalibrationSettings(Section):
    judge_calibration: StudySettings = StudySettings()

    def to_store(self, change: ConfigChange) -> Self:
        # Only what was sent: the operator's change of another key must not allow a tenant's address.
        if "judge_calibration" not in change.keys:
            return self
        settings = self.judge_calibration
        if not change.by_operator:
            before = CalibrationSettings.of(change.project).judge_calibration
            settings = settings.with_output(before.output, change)
        try:
            return self.model_copy(update={"judge_calibration": settings.with_models_stored(change)})
        except Refused as refusal:
            raise Refused(f"judge_calibration: {refusal}") from None
