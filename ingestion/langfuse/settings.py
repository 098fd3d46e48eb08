"""A Langfuse source and the write-back, as the project file, the forms and the API all describe them."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import AliasChoices, Field, field_validator, model_validator

from annotation.schemes.base import first_repeated
from ingestion.spans.scores import ScoreMapping
from tenancy.blocks import Block

CLOUD = "https://cloud.langfuse.com"
# Half of what Langfuse Cloud's smallest plan allows.
CLOUD_REQUESTS_PER_MINUTE = 15
EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)


class LangfuseSettings(Block):
    type: Literal["langfuse"] = "langfuse"
    name: str = Field("", max_length=200)
    api_url: str = Field(CLOUD, max_length=500, validation_alias=AliasChoices("api_url", "host", "base_url"))
    public_key: str = Field(min_length=1, max_length=200)
    secret_key: str = Field("", max_length=500, validation_alias=AliasChoices("secret_key", "api_key"))
    paused: bool = False

    poll_interval: float = Field(30, ge=1, le=86_400)
    # Where history starts: at `since`, or else this long before the source was added.
    since: datetime | None = None
    lookback_hours: float = Field(24, ge=0, le=100_000)
    settle_seconds: float = Field(0, ge=0, le=86_400)
    max_trace_seconds: float = Field(3600, ge=0, le=604_800)
    # 0 for no limit. Unset, Langfuse Cloud gets a cautious one and other servers none.
    requests_per_minute: int | None = Field(None, ge=0, le=1_000_000)

    # A trace is taken if it matches each list that is not empty, and falls in the sample.
    environments: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    sample: float = Field(1, gt=0, le=1)

    scores: tuple[ScoreMapping, ...] = ()

    @field_validator("api_url")
    @classmethod
    def _address_alone(cls, url: str) -> str:
        # People paste the address of an API route or of a page of their project.
        base = url.strip().partition("?")[0].partition("#")[0]
        return base.partition("/api/public")[0].partition("/project/")[0].rstrip("/")

    @field_validator("public_key", "secret_key")
    @classmethod
    def _trimmed(cls, key: str) -> str:
        return key.strip()

    @field_validator("since", mode="before")
    @classmethod
    def _date_is_midnight(cls, since: Any) -> Any:
        return datetime.combine(since, time()) if type(since) is date else since

    @field_validator("since")
    @classmethod
    def _in_utc(cls, since: datetime | None) -> datetime | None:
        return since and max(since if since.tzinfo else since.replace(tzinfo=UTC), EARLIEST)

    @field_validator("environments", "tags", "names", mode="before")
    @classmethod
    def _one_or_many(cls, values: Any) -> Any:
        return [values] if isinstance(values, str) else values

    @field_validator("scores")
    @classmethod
    def _each_score_once(cls, scores: tuple[ScoreMapping, ...]) -> tuple[ScoreMapping, ...]:
        if name := first_repeated(score.name for score in scores):
            raise ValueError(f"the score {name!r} is listed twice; remove one.")
        return scores

    @property
    def seconds_per_request(self) -> float:
        rate = self.requests_per_minute
        if rate is None and (urlsplit(self.api_url).hostname or "").endswith("cloud.langfuse.com"):
            rate = CLOUD_REQUESTS_PER_MINUTE
        return 60 / rate if rate else 0.0

    @property
    def selection(self) -> tuple[Any, ...]:
        return self.environments, self.tags, self.names, self.sample

    def samples(self, trace_id: str) -> bool:
        """By the id alone, so that the sample is fair, is the same on every poll and costs no request."""
        return (
            int.from_bytes(hashlib.blake2b(trace_id.encode(), digest_size=6).digest()) < self.sample * 2**48
        )

    def matches(self, environment: str, tags: Iterable[str], name: str) -> list[bool]:
        """The outcome of each filter that is set."""
        # Langfuse traces its own evaluators in environments that it reserves, and those hold verdicts.
        if environment.startswith("langfuse-") and environment not in self.environments:
            return [False]
        filters = ((self.environments, [environment]), (self.tags, tags), (self.names, [name]))
        return [any(value in wanted for value in values) for wanted, values in filters if wanted]


class WritebackTarget(Block):
    # The id of a Langfuse score configuration, by scheme.
    score_configs: dict[str, str] = {}


class WritebackSettings(Block):
    enabled: bool = True
    trigger: Literal["fully_annotated", "adjudicated"] = "fully_annotated"
    # Unset, an item is fully annotated once it has as many labels as the queue wants.
    min_annotators: int | None = Field(None, ge=1, le=1000)
    score_prefix: str = Field("assay", min_length=1, max_length=50)
    verdicts: bool = True
    langfuse: WritebackTarget = WritebackTarget()

    @model_validator(mode="before")
    @classmethod
    def _on_or_off(cls, data: Any) -> Any:
        return {"enabled": data} if isinstance(data, bool) else data


def overlaid(settings: LangfuseSettings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with some keys changed, to be validated again. The secret key is not carried over."""
    return settings.model_dump(mode="json", exclude_unset=True, exclude={"secret_key"}) | dict(changes)
