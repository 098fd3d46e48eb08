"""Working out a scheme's production figures."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self, TypeVar

import numpy as np
from django.db.models import Count, QuerySet
from django.utils import timezone

from annotation.models import Item
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from calibration.estimates.shapes import (
    EstimatedJudge,
    EstimatesQuery,
    NamedSlice,
    NonResponse,
    SchemeEstimates,
    SliceFigures,
    TighterInterval,
)
from calibration.estimates.traffic import (
    UNJUDGED,
    Tally,
    chosen,
    commonest_groups,
    groups_and_verdicts,
    hashable,
    sizes_by,
    tallies,
)
from judging.models import PromptVersion
from stats.audit import Mask, Sample, weighted_sample
from stats.confusion import encode
from stats.figure import Figure, Floats, Ints
from stats.multiselect import encode_sets
from stats.non_response import Bounded, Responses, bounded_agreement, bounded_rate, bounded_set_agreement
from stats.production import NO_AUDIT, tighter_margin
from tenancy.models import Project
from tenancy.sql import among
from triage.audit.sample import Audit, Period, read_audit

WEEKS = 26
# A judge that has seen less of the traffic has mostly seen what people labelled, which is no random part.
JUDGED_TO_CORRECT = 0.95
# With fewer of the audit's items judged, kappa's sample ends at the first that has no verdict.
JUDGED_TO_COMPARE = 0.9
# With a stratum for each of more labels, most would have no audit item, and the cost would be their square.
MANY_LABELS = 20
NO_JUDGE = "The scheme has no judge yet."
NOT_JUDGED = "The judge has no verdict on the audit's items yet. Run it on the labelled items."


def estimated_schemes(project: Project) -> list[Scheme]:
    """Those whose answers are labels, which can be counted."""
    return [
        each for each in TaskSettings.of(project).annotation_schemes if each.options and not each.marks_text
    ]


def labels_of(scheme: Scheme) -> Sequence[Any]:
    return scheme.categories or [option.name for option in scheme.options]


@dataclass(frozen=True)
class Rows:
    """Traffic counts or audit items, with what slices them. Answers are positions in `Estimator.answers`."""

    week: np.ndarray
    group: np.ndarray
    verdict: Ints

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Counts(Rows):
    size: Floats


@dataclass(frozen=True)
class Audited(Rows):
    """A sample, its non-responses included."""

    gold: Ints
    responses: Responses


R = TypeVar("R", bound=Rows)


def monday(period: Period) -> str:
    day = date(1970, 1, 1) + timedelta(days=period[0])
    return (day - timedelta(days=day.weekday())).isoformat()


class Estimator:
    def __init__(self, scheme: Scheme, version: PromptVersion | None, query: EstimatesQuery) -> None:
        self.scheme, self.version, self.labels = scheme, version, labels_of(scheme)
        self.items = items = chosen(query)
        self.counted: list[Tally] = []

        def count_periods(traffic: QuerySet[Item], closings: Floats) -> Counter[Period]:
            self.counted = tallies(traffic, closings, version, query.by)
            return sizes_by(self.counted, lambda tally: tally.period)

        self.audit = audit = read_audit(items, scheme.name, count_periods)
        self.sample = weighted_sample(audit.periods, audit.members)
        sampled = Item.objects.filter(pk__in=among(audit.items[self.sample.whole].tolist()))
        self.known = groups_and_verdicts(sampled, version, query.by)
        # The first two are no answer: not judged, and abstained.
        self.answers: dict[Hashable, int] = {UNJUDGED: 0, None: 1}
        # In a fixed order, or the intervals' draws would depend on the order of the database's rows.
        self._codes(scheme.categories or ())

        self.audited = self._audited(self.sample)
        covered = {key for key, inside in zip(audit.keys, self.sample.covered, strict=True) if inside}
        counted = [each for each in self.counted if each.period in covered]
        self.traffic = Counts(*self._columns(counted), np.array([each.size for each in counted], dtype=float))
        self.pairs = self._judged_sample(audit)
        size = self.traffic.size.sum()
        self.judged_share = float(self.traffic.size @ (self.traffic.verdict > 0) / size) if size else 0.0
        self.corrects = self.judged_share >= JUDGED_TO_CORRECT
        self.n_not_covered = sum(each.size for each in self.counted) - int(size)

    def _facts(self, item: int) -> tuple[str | None, Hashable]:
        return self.known.get(item, (None, UNJUDGED))

    def _judged_sample(self, audit: Audit) -> Audited:
        verdicts = self.audited.verdict[self.audited.responses.answered]
        if not len(verdicts) or (verdicts > 0).mean() >= JUDGED_TO_COMPARE:
            return self.audited
        judged = [item for item, (_, verdict) in self.known.items() if verdict is not UNJUDGED]
        narrower = audit.waiting_for(~np.isin(audit.items, judged))
        return self._audited(weighted_sample(narrower.periods, narrower.members))

    def _audited(self, sample: Sample) -> Audited:
        audit, rows = self.audit, sample.whole
        periods, items = audit.members.period[rows].tolist(), audit.items[rows].tolist()
        return Audited(
            *self._columns(
                [(audit.keys[at], *self._facts(item)) for at, item in zip(periods, items, strict=True)]
            ),
            self._codes(audit.gold[row] for row in rows),
            Responses.of(sample, audit.skipped),
        )

    def _codes(self, answers: Iterable[Any]) -> Ints:
        places = [self.answers.setdefault(hashable(answer), len(self.answers)) for answer in answers]
        return np.array(places, dtype=np.int64)

    def _columns(self, rows: Sequence[tuple[Any, ...]]) -> tuple[np.ndarray, np.ndarray, Ints]:
        """Of `Rows`, from rows that begin with a period, a group and a verdict."""
        weeks = {period: monday(period) for period in self.audit.keys}
        return (
            np.array([weeks[row[0]] for row in rows], dtype=object),
            np.array([row[1] for row in rows], dtype=object),
            self._codes(row[2] for row in rows),
        )

    def figures(self, traffic: Counts, sample: Audited, pairs: Audited) -> SliceFigures:
        verdicts, weights = (
            (traffic.verdict, traffic.size)
            if self.corrects
            else (pairs.verdict, pairs.responses.whole_weights)
        )
        total = weights @ (verdicts > 1)
        kappa, accuracy = self.agreement(sample, pairs)
        return SliceFigures(
            n_items=int(traffic.size.sum()),
            n_audit=int(sample.responses.answered.sum()),
            rates={str(label): self.rate(label, traffic, sample).figure for label in self.labels},
            raw_rates={
                str(label): float(weights @ self._holding(label)[verdicts] / total) if total else None
                for label in self.labels
            },
            kappa=kappa.figure,
            accuracy=accuracy.figure,
        )

    def _holding(self, label: Any) -> Mask:
        if self.scheme.categories:
            return np.arange(len(self.answers)) == self.answers[label]
        return np.array([isinstance(answer, tuple) and label in answer for answer in self.answers])

    def rate(self, label: Any, traffic: Counts, sample: Audited) -> Bounded:
        holds = self._holding(label)
        stratum = self._strata(holds)
        # Items that arrived or were judged between two queries still need a stratum with traffic in it.
        sizes = np.maximum(
            np.bincount(stratum[traffic.verdict], traffic.size, stratum.max() + 1),
            np.bincount(stratum[sample.verdict], minlength=stratum.max() + 1),
        )
        return bounded_rate(
            holds[sample.gold], sample.responses, strata=stratum[sample.verdict], traffic=sizes
        )

    def _strata(self, holds: Mask) -> Ints:
        """Each possible verdict's stratum. Sets of labels, or too many labels, are split on one label."""
        places = np.arange(len(holds))
        if not self.corrects:
            return places * 0
        few = self.scheme.categories and len(self.labels) <= MANY_LABELS
        return places if few else np.where(places > 1, 2 + holds, places)

    def agreement(self, sample: Audited, pairs: Audited) -> list[Bounded]:
        """Kappa and accuracy. Nobody asks a judge about what was skipped, so that may have any verdict."""
        pairs = pairs[(pairs.verdict > 1) | ((pairs.verdict == 0) & ~pairs.responses.answered)]
        if not pairs.responses.answered.any():
            reason = (
                NO_JUDGE if not self.version else NOT_JUDGED if sample.responses.answered.any() else NO_AUDIT
            )
            return [Bounded.exactly(Figure.undefined(reason))] * 2
        if self.scheme.categories:
            place = encode(self.answers, self.labels)
            return bounded_agreement(
                place[pairs.gold], place[pairs.verdict], len(self.labels), pairs.responses
            )
        ticks = encode_sets([each if isinstance(each, tuple) else () for each in self.answers], self.labels)
        return bounded_set_agreement(
            ticks[pairs.gold], ticks[pairs.verdict], pairs.verdict > 1, pairs.responses
        )

    def slices(self, column: str, names: Sequence[str | None]) -> list[NamedSlice]:
        def part(rows: R, name: str | None) -> R:
            return rows[getattr(rows, column) == name]

        return [
            NamedSlice(
                name=name,
                **dict(
                    self.figures(part(self.traffic, name), part(self.audited, name), part(self.pairs, name))
                ),
            )
            for name in names
        ]

    def non_response(self) -> NonResponse:
        missing = self.sample.non_response
        skipped = int(self.audit.skipped[missing].sum())
        share = len(missing) / max(1, len(missing) + len(self.sample.rows))
        return NonResponse(skipped=skipped, other=len(missing) - skipped, share=share)

    def judge(self) -> EstimatedJudge | None:
        if self.version is None:
            return None
        return EstimatedJudge(
            name=self.version.judge,
            version=self.version.public_id,
            judged_share=self.judged_share,
            corrects=self.corrects,
            abstained=int((self.pairs.verdict[self.pairs.responses.answered] == 1).sum()),
        )


def work_out(scheme: Scheme, version: PromptVersion | None, query: EstimatesQuery) -> SchemeEstimates:
    started = timezone.now()
    estimator = Estimator(scheme, version, query)
    overall = estimator.figures(estimator.traffic, estimator.audited, estimator.pairs)
    widths = [(rate.high or 0) - (rate.low or 0) for rate in overall.rates.values()]
    widest = estimator.rate(estimator.labels[widths.index(max(widths))], estimator.traffic, estimator.audited)
    tighter = tighter_margin(widest.figure, widest.doubt)
    return SchemeEstimates(
        **dict(overall),
        n_not_covered=estimator.n_not_covered,
        n_audit_left=len(estimator.audit.items) - overall.n_audit - len(estimator.sample.non_response),
        non_response=estimator.non_response(),
        judge=estimator.judge(),
        reviewed_rates=_reviewed_rates(scheme, estimator.items),
        tighter=TighterInterval(margin=tighter[0], more_labels=tighter[1]) if tighter else None,
        by_week=estimator.slices("week", sorted(set(estimator.traffic.week))[-WEEKS:]),
        by_field=estimator.slices("group", commonest_groups(estimator.counted)) if query.by else [],
        computed_at=started,
    )


def _reviewed_rates(scheme: Scheme, items: QuerySet[Item]) -> dict[str, float | None]:
    answered = items.filter(gold__scheme=scheme.name, gold__value__isnull=False)
    counts: Counter[Any] = Counter()
    total = 0
    for value, n in answered.values_list("gold__value").annotate(Count("pk")):
        counts.update(dict.fromkeys(value if isinstance(value, list) else [value], n))
        total += n
    return {str(label): counts[label] / total if total else None for label in labels_of(scheme)}
