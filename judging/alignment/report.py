"""Putting the report together: for each scheme, one version's figures beside those of the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from annotation.models import Gold, Item
from annotation.resends import changed_since_labelled
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from judging.alignment import extensions
from judging.alignment.cards import Card
from judging.alignment.counting import tallies
from judging.alignment.extensions import Production
from judging.alignment.position import position_bias
from judging.alignment.tally import Tally
from judging.models import Origin, PromptVersion
from judging.settings import judged_schemes
from judging.versions import current_versions, listed_versions, version_named
from judging.workbench.models import Trial
from stats.classification import Scores, cohen_kappa, label_scores, landis_koch
from stats.figure import Figure
from stats.gaps import share_gap
from tenancy.errors import NotFound
from tenancy.models import Project


@dataclass(frozen=True)
class Entry:
    """A version in its scheme's history."""

    version: PromptVersion
    number: int
    tally: Tally
    is_current: bool
    # Judged only on a trial's items, which were picked for their mistakes and so measure nothing.
    only_tried: bool

    @property
    def name(self) -> str:
        return f"v{self.number}"

    @property
    def is_measured(self) -> bool:
        return self.tally.judged > 0 and not self.only_tried


@dataclass(frozen=True)
class Report:
    project: Project
    scheme: Scheme
    history: list[Entry]
    # The version that the figures describe: the one asked for, else the current one.
    shown: Entry | None

    def entry(self, version_id: int | None) -> Entry | None:
        return next((entry for entry in self.history if entry.version.pk == version_id), None)

    @cached_property
    def current(self) -> Entry | None:
        return next((entry for entry in self.history if entry.is_current), None)

    @cached_property
    def measured(self) -> list[Entry]:
        return [entry for entry in self.history if entry.is_measured]

    @cached_property
    def previous(self) -> Entry | None:
        """What to compare the shown version with: the one it was made from, else the one before it."""
        if self.shown is None:
            return None
        parent = self.entry(self.shown.version.parent_id)
        earlier = [entry for entry in self.measured if entry.number < self.shown.number]
        return parent if parent and parent.is_measured else next(reversed(earlier), None)

    @cached_property
    def tally(self) -> Tally:
        return self.shown.tally if self.shown else Tally(self.scheme, [])

    @cached_property
    def production(self) -> Production | None:
        if self.shown is None:
            return None
        found = (source(self.project, self.shown.version) for source in extensions.production_figures)
        return next(filter(None, found), None)

    @property
    def leads_with_production(self) -> bool:
        return self.production is not None and self.production.agreement.low is not None

    @cached_property
    def card(self) -> Card:
        position = position_bias(self.shown.version, self.scheme) if self.shown else None
        picked = bool(self.shown and self.shown.only_tried)
        return Card(
            self.tally,
            self.production,
            position,
            picked,
            lambda: not Item.objects.filter(labelled=0).exists(),
        )

    @property
    def reading(self) -> str | None:
        return landis_koch(self.tally.overall.kappa.value)

    @cached_property
    def weighted_kappa(self) -> Figure | None:
        return cohen_kappa(self.tally.table, weighting="quadratic") if self.scheme.ordinal else None

    @cached_property
    def classes(self) -> list[tuple[Any, Scores]]:
        table = self.tally.table
        return [(self.tally.labels[place], label_scores(table, place)) for place in table.used]

    @cached_property
    def assisted_gap(self) -> Figure:
        """How much more often assisted labels agree with the judge than blind ones."""
        return share_gap(self.tally.blind.rate, self.tally.assisted.rate)

    @cached_property
    def labelled(self) -> int:
        """Items with gold. Counted as two totals that each have an index of their own."""
        gold = Gold.objects.filter(scheme=self.scheme.name)
        return gold.count() - gold.filter(value__isnull=True).count()

    @cached_property
    def changed(self) -> int:
        return changed_since_labelled(self.scheme.name).count()

    @property
    def unjudged(self) -> int:
        learned = len(self.shown.version.learned_from) if self.shown else 0
        return max(0, self.labelled - self.tally.judged - self.tally.on_earlier_text - learned)


def listed_version(public_id: str) -> PromptVersion:
    """A version in the history, which a label-order probe is not."""
    version = version_named(public_id)
    if version.origin == Origin.PROBE:
        raise NotFound(f"{version} only probes the order of the labels of {version.parent}.")
    return version


def reported_schemes(project: Project) -> list[Scheme]:
    """Those that the judge is set to answer, and those with verdicts from elsewhere."""
    named = {scheme.name for scheme in judged_schemes(project)} | current_versions(project).keys()
    schemes = TaskSettings.of(project).annotation_schemes
    return [scheme for scheme in schemes if scheme.categories and scheme.name in named]


def reported_scheme(project: Project, name: str = "") -> Scheme:
    """The scheme of that name, or without a name the first."""
    schemes = reported_schemes(project)
    for scheme in schemes:
        if name in ("", scheme.name):
            return scheme
    if not schemes:
        raise NotFound("The project has no radio, select or likert scheme for a judge to answer.")
    names = ", ".join(scheme.name for scheme in schemes)
    raise NotFound(f"No judge answers a scheme named {name[:100]!r}. The judged schemes are {names}.")


def version_numbers(versions: Iterable[tuple[int, str]]) -> dict[int, int]:
    """Each version's place in its scheme's history, from the listed versions' ids and schemes."""
    counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))
    return {pk: next(counters[scheme]) for pk, scheme in versions}


def build_reports(
    project: Project,
    schemes: Sequence[Scheme],
    asked: PromptVersion | None = None,
    *,
    brief: bool = False,
    hurried: bool = False,
) -> list[Report]:
    """With `brief`, each history holds only the shown version, so that no other is counted.

    `hurried` is for callers that show no figures, or for which a large version's last count will do.
    """
    if asked and asked.scheme not in (scheme.name for scheme in schemes):
        raise NotFound(f"{asked} answers {asked.scheme}, which is not a judged single-choice scheme.")
    current = current_versions(project)
    shown = current | ({asked.scheme: asked} if asked else {})
    listed = listed_versions(project).filter(scheme__in=[scheme.name for scheme in schemes])
    versions = list(listed.select_related("author").defer("examples"))
    wanted = [version for version in reversed(versions) if not brief or version == shown.get(version.scheme)]
    counted = tallies(
        project, sorted(wanted, key=lambda version: version != shown.get(version.scheme)), hurried=hurried
    )
    numbers = version_numbers((version.pk, version.scheme) for version in versions)
    tried = Trial.picked_items(versions)
    reports = []
    for scheme in schemes:
        history = [
            Entry(
                version,
                numbers[version.pk],
                counted[version.pk],
                is_current=version == current.get(scheme.name),
                only_tried=version.pk in tried and counted[version.pk].judged <= len(tried[version.pk]),
            )
            for version in reversed(wanted)
            if version.scheme == scheme.name
        ]
        chosen = next((entry for entry in history if entry.version == shown.get(scheme.name)), None)
        reports.append(Report(project, scheme, history, chosen))
    return reports


def build_report(
    project: Project,
    scheme_name: str = "",
    asked: PromptVersion | None = None,
    *,
    brief: bool = False,
    hurried: bool = False,
) -> Report:
    scheme = reported_scheme(project, asked.scheme if asked else scheme_name)
    return build_reports(project, [scheme], asked, brief=brief, hurried=hurried)[0]
