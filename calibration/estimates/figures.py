"""Working out a scheme's production figures."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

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
    chosen,
    commonest_groups,
    groups_and_verdicts,
    hashable,
    tallies,
)
from judging.models import PromptVersion
from stats.audit import Mask, Sample, weighted_sample
from stats.classification import accuracy, cohen_kappa
from stats.confusion import Confusion, encode
from stats.figure import Figure, Floats, Ints
from stats.multiselect import encode_sets, exact_match, set_kappa
from stats.production import NO_AUDIT, corrected_rate, tighter_margin
from tenancy.models import Project
from triage.audit.sample import Audit, Period, read_audit

WEEKS = 26
# A judge that has seen less of the traffic has mostly seen what people labelled, which is no random part.
JUDGED_TO_CORRECT = 0.95
# With fewer of the audit's items judged, kappa's sample ends at the first that has no verdict.
JUDGED_TO_COMPARE = 0.9
NO_JUDGE = "The scheme has no judge yet."
NOT_JUDGED = "The judge has no verdict on the audit's items yet. Run it on the labelled items."


def estimated_schemes(project: Project) -> list[Scheme]:
    """Those whose answers are labels, which can be counted."""
    return [
        each for each in TaskSettings.of(project).annotation_schemes if each.options and not each.marks_text
    ]


def labels_of(scheme: Scheme) -> Sequence[Any]:
    return scheme.categories or [option.name for option in scheme.options]


def has_label(answer: Hashable, label: Any) -> bool:
    return label in answer if isinstance(answer, tuple) else answer == label


@dataclass(frozen=True)
class Rows:
    """Traffic counts or audit labels, with what slices them. Answers are positions in `Estimator.answers`."""

    week: np.ndarray
    group: np.ndarray
    verdict: Ints
    gold: Ints
    weight: Floats

    def __getitem__(self, rows: Mask) -> "Rows":
        return Rows(self.week[rows], self.group[rows], self.verdict[rows], self.gold[rows], self.weight[rows])


def monday(period: Period) -> str:
    return (period[0] - timedelta(days=period[0].weekday())).isoformat()


class Estimator:
    def __init__(self, scheme: Scheme, version: PromptVersion | None, query: EstimatesQuery) -> None:
        self.scheme, self.version, self.labels = scheme, version, labels_of(scheme)
        self.items = items = chosen(query)
        self.audit = audit = read_audit(items, scheme.name)
        self.sample = weighted_sample(audit.periods, audit.members)
        self.counted = tallies(items, version, query.by)
        self.known = groups_and_verdicts(
            items.filter(audit_member=True, gold__scheme=scheme.name), version, query.by
        )
        # The first two are no answer: not judged, and abstained.
        self.answers: dict[Hashable, int] = {UNJUDGED: 0, None: 1}

        self.labels_in_sample = self._rows_of(self.sample)
        covered = {key for key, inside in zip(audit.keys, self.sample.covered, strict=True) if inside}
        self.traffic = self._rows(
            [(*each[:3], None, each.size) for each in self.counted if each.period in covered]
        )
        self.pairs = self._rows_of(self._judged_sample(audit))
        size = self.traffic.weight.sum()
        self.judged_share = float(self.traffic.weight @ (self.traffic.verdict > 0) / size) if size else 0.0
        self.corrects = self.judged_share >= JUDGED_TO_CORRECT

    def _facts(self, item: int) -> tuple[str | None, Hashable]:
        return self.known.get(item, (None, UNJUDGED))

    def _judged_sample(self, audit: Audit) -> Sample:
        verdicts = self.labels_in_sample.verdict
        if not len(verdicts) or (verdicts > 0).mean() >= JUDGED_TO_COMPARE:
            return self.sample
        narrower = audit.waiting_for(np.array([self._facts(item)[1] is UNJUDGED for item in audit.items]))
        return weighted_sample(narrower.periods, narrower.members)

    def _rows_of(self, sample: Sample) -> Rows:
        audit = self.audit
        return self._rows(
            [
                (
                    audit.keys[audit.members.period[row]],
                    *self._facts(audit.items[row]),
                    audit.gold[row],
                    weight,
                )
                for row, weight in zip(sample.rows, sample.weights, strict=True)
            ]
        )

    def _rows(self, rows: list[tuple[Any, ...]]) -> Rows:
        def codes(column: int) -> Ints:
            places = [self.answers.setdefault(hashable(row[column]), len(self.answers)) for row in rows]
            return np.array(places, dtype=np.int64)

        weeks = {period: monday(period) for period in self.audit.keys}
        return Rows(
            np.array([weeks[row[0]] for row in rows], dtype=object),
            np.array([row[1] for row in rows], dtype=object),
            codes(2),
            codes(3),
            np.array([row[4] for row in rows], dtype=float),
        )

    def figures(self, traffic: Rows, sample: Rows, pairs: Rows) -> SliceFigures:
        rates, raw_rates = {}, {}
        judged = traffic if self.corrects else pairs
        judged = judged[judged.verdict > 1]
        for label in self.labels:
            holds = np.array([has_label(answer, label) for answer in self.answers])
            stratum = self._strata(holds)
            # Items that arrived or were judged between two queries still need a stratum with traffic in it.
            sizes = np.maximum(
                np.bincount(stratum[traffic.verdict], traffic.weight, stratum.max() + 1),
                np.bincount(stratum[sample.verdict], minlength=stratum.max() + 1),
            )
            rates[str(label)] = corrected_rate(
                holds[sample.gold], weights=sample.weight, strata=stratum[sample.verdict], traffic=sizes
            )
            total = judged.weight.sum()
            raw_rates[str(label)] = float(judged.weight @ holds[judged.verdict] / total) if total else None
        kappa, agreement = self._agreement(pairs[pairs.verdict > 1], audited=bool(len(sample.gold)))
        return SliceFigures(
            n_items=int(traffic.weight.sum()),
            n_audit=len(sample.gold),
            rates=rates,
            raw_rates=raw_rates,
            kappa=kappa,
            accuracy=agreement,
        )

    def _strata(self, holds: Mask) -> Ints:
        """Each possible verdict's stratum. Sets of labels are too many, so they are split on one label."""
        places = np.arange(len(holds))
        if not self.corrects:
            return places * 0
        return places if self.scheme.categories else np.where(places > 1, 2 + holds, places)

    def _agreement(self, pairs: Rows, *, audited: bool) -> tuple[Figure, Figure]:
        if not len(pairs.gold):
            missing = Figure.undefined(NO_JUDGE if not self.version else NOT_JUDGED if audited else NO_AUDIT)
            return missing, missing
        if self.scheme.categories:
            place = encode(self.answers, self.labels)
            table = Confusion.from_codes(
                place[pairs.gold], place[pairs.verdict], len(self.labels), weights=pairs.weight
            )
            return cohen_kappa(table), accuracy(table)
        ticks = encode_sets([each if isinstance(each, tuple) else () for each in self.answers], self.labels)
        gold, verdict = ticks[pairs.gold], ticks[pairs.verdict]
        return set_kappa(gold, verdict, weights=pairs.weight), exact_match(
            gold, verdict, weights=pairs.weight
        )

    def slices(self, column: str, names: Sequence[str | None]) -> list[NamedSlice]:
        tables = (self.traffic, self.labels_in_sample, self.pairs)
        return [
            NamedSlice(
                name=name, **dict(self.figures(*(rows[getattr(rows, column) == name] for rows in tables)))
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
            abstained=int((self.pairs.verdict == 1).sum()),
        )


def work_out(scheme: Scheme, version: PromptVersion | None, query: EstimatesQuery) -> SchemeEstimates:
    started = timezone.now()
    estimator = Estimator(scheme, version, query)
    overall = estimator.figures(estimator.traffic, estimator.labels_in_sample, estimator.pairs)
    widest = max(overall.rates.values(), key=lambda rate: (rate.high or 0) - (rate.low or 0))
    tighter = tighter_margin(widest)
    return SchemeEstimates(
        **dict(overall),
        n_not_covered=sum(tally.size for tally in estimator.counted) - overall.n_items,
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
    counts = Counter(
        {hashable(value): n for value, n in answered.values_list("gold__value").annotate(Count("pk"))}
    )
    total = counts.total()
    return {
        str(label): sum(n for value, n in counts.items() if has_label(value, label)) / total
        if total
        else None
        for label in labels_of(scheme)
    }
