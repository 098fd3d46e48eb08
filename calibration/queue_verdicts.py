"""Gives the learned queue, which knows nothing of judges, their verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from annotation.models import on_display
from judging import extensions
from judging.models import Prediction, PromptVersion
from judging.versions import current_version, judges
from tenancy.models import Project
from triage.learned.cases import Verdicts, verdict_sources
from triage.learned.learning import KIND, start_over
from triage.learned.settings import LearnedQueueSettings
from triage.revisits.lists import revisit


def verdicts_on(project: Project, scheme: str, items: Sequence[int]) -> Verdicts:
    names = {version.pk: name for name, version in judges(project, scheme).items()}
    said: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    found = Prediction.objects.filter(on_display(), version__in=names, item__in=items)
    for item, version, value in found.values_list("item_id", "version_id", "value"):
        said[item][names[version]] = value
    current = current_version(project, scheme)
    return Verdicts(current.judge if current else None, said)


def predictions_stored(project: Project, version: PromptVersion, items: Sequence[int]) -> None:
    if LearnedQueueSettings.of(project).in_force:
        revisit(project, KIND, items)


def current_changed(project: Project, version: PromptVersion) -> None:
    """Another judge makes other errors."""
    if LearnedQueueSettings.of(project).in_force:
        start_over(project)


def register() -> None:
    verdict_sources.append(verdicts_on)
    extensions.predictions_stored.append(predictions_stored)
    extensions.current_changed.append(current_changed)
