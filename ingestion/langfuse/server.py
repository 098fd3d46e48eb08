"""Finding out which API a server speaks. Its version does not tell: v4 can be set to serve the old one."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal, Protocol
from urllib.parse import quote

from django.utils import timezone
from pydantic import BaseModel

from annotation.traces import as_text
from ingestion.langfuse import api_v3, api_v4
from ingestion.langfuse.client import (
    KeysRefused,
    Langfuse,
    LangfuseError,
    RateLimited,
    RouteMissing,
    TooHeavy,
)
from ingestion.langfuse.records import Page, Query, Score, Sighting, Trace, rows_of
from ingestion.langfuse.settings import LangfuseSettings

Generation = Literal["v3", "v4"]


class Reads(Protocol):
    def list_traces(self, api: Langfuse, query: Query) -> Page[Sighting]: ...

    def read_traces(
        self, api: Langfuse, ids: list[str], since: datetime, page_size: int
    ) -> Iterator[tuple[str, Trace | None]]: ...

    def list_scores(self, api: Langfuse, query: Query) -> Page[Score]: ...


READS: dict[Generation, Reads] = {"v3": api_v3, "v4": api_v4}


class LangfuseServer(BaseModel):
    api_url: str
    public_key: str
    project_id: str
    project_name: str
    version: str
    traces: Generation
    scores: Generation

    @property
    def origin(self) -> str:
        return f"{self.api_url}/project/{quote(self.project_id, safe='')}"

    @property
    def takes_score_lists(self) -> bool:
        return [int(number) for number in re.findall(r"\d{1,6}", self.version)[:2]] >= [4, 59]

    def answers_to(self, settings: LangfuseSettings) -> bool:
        return (self.api_url, self.public_key) == (settings.api_url, settings.public_key)


def probe(api: Langfuse, settings: LangfuseSettings) -> LangfuseServer:
    try:
        projects = rows_of(api.call("GET", "/projects"))
    except RouteMissing:
        raise LangfuseError(f"There is no Langfuse API at {settings.api_url}. Check the address.") from None
    if len(projects) != 1:
        raise KeysRefused("These keys are not those of one project. Create a pair in the project's settings.")
    return LangfuseServer(
        api_url=settings.api_url,
        public_key=settings.public_key,
        project_id=projects[0]["id"],
        project_name=as_text(projects[0].get("name")),
        version=_version(api),
        traces=_generation(lambda reads, query: reads.list_traces(api, query)),
        scores=_generation(lambda reads, query: reads.list_scores(api, query)),
    )


def _version(api: Langfuse) -> str:
    try:
        return as_text(api.call("GET", "/health").get("version"))[:50]
    except RateLimited:
        raise
    except LangfuseError:
        # Proxies often hide this route, and nothing depends on it.
        return ""


def _generation(read: Callable[[Reads, Query], object]) -> Generation:
    now = timezone.now()
    try:
        with suppress(TooHeavy):
            read(api_v4, Query(now - timedelta(minutes=1), now, page_size=1))
    except RouteMissing:
        return "v3"
    return "v4"
