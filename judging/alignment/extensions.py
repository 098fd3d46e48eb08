"""Where later packages join the report. Each appends to this list in its `AppConfig.ready()`."""

from collections.abc import Callable
from dataclasses import dataclass

from judging.models import PromptVersion
from stats.figure import Figure
from tenancy.models import Project


@dataclass(frozen=True)
class Production:
    """How far a version agrees with people over all traffic, and the page that explains it."""

    kappa: Figure
    agreement: Figure
    url: str


# The first that answers is used. The report leads with its agreement, or says why that is undefined.
production_figures: list[Callable[[Project, PromptVersion], Production | None]] = []
