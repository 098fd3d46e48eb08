"""The report as JSON: Potato's fields, rounded as Potato rounds them, and ours beside them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from judging.alignment.cards import FEWEST_ITEMS, Card, Grade
from judging.alignment.pairs import DISAGREEMENTS, Pair, page_of, show
from judging.alignment.position import PositionBias
from judging.alignment.report import Entry, Report
from judging.alignment.tally import Agreement
from stats.figure import Figure
from tenancy.access import Access

MOST_DISAGREEMENTS = 500
# A change in kappa no larger than this is no trend.
STABLE = 0.02

Value = str | int
# Potato has a field named schema, which is a method of every pydantic model.
BY_ALIAS = ConfigDict(serialize_by_alias=True)


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3) + 0.0


class AlignmentFigure(BaseModel):
    """A value with its 95% interval, or the reason that there is none."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None


def figure_reply(figure: Figure) -> AlignmentFigure:
    return AlignmentFigure(**figure.as_dict(3))


class JudgeAgreement(BaseModel):
    n: int
    kappa: AlignmentFigure
    agreement: AlignmentFigure


def agreement_reply(agreement: Agreement) -> JudgeAgreement:
    return JudgeAgreement(
        n=agreement.n, kappa=figure_reply(agreement.kappa), agreement=figure_reply(agreement.rate)
    )


class JudgedPair(BaseModel):
    instance_id: str
    human_label: Any
    judge_label: Any
    judge_confidence: float | None
    reasoning: str
    shortened: bool


def pair_reply(pair: Pair) -> JudgedPair:
    return JudgedPair(
        instance_id=pair.external_id,
        human_label=pair.gold,
        judge_label=pair.judged,
        judge_confidence=rounded(pair.confidence),
        reasoning=pair.reasoning,
        shortened=pair.shortened,
    )


class ClassAlignment(BaseModel):
    precision: AlignmentFigure
    recall: AlignmentFigure
    f1: AlignmentFigure


class SchemeAlignment(BaseModel):
    kappa: float | None
    interpretation: str
    agreement_rate: float | None
    n: int
    confusion: dict[str, dict[str, int]]
    disagreements: list[JudgedPair]

    # The figures above describe reviewed items. Only `production` describes all traffic.
    population: Literal["reviewed"] = "reviewed"
    reviewed: JudgeAgreement
    production: JudgeAgreement | None
    blind: JudgeAgreement
    assisted: JudgeAgreement
    assisted_gap: AlignmentFigure
    weighted_kappa: AlignmentFigure | None
    per_class: dict[str, ClassAlignment]
    abstentions: int
    n_unjudged: int
    # Left out because a resend changed what the item displays after its labels, or after its verdict.
    n_labels_outdated: int
    n_verdicts_outdated: int
    n_learned_from: int
    n_disagreements: int
    n_held_out: int
    disagreements_next: str | None
    only_tried: bool
    counted_at: datetime | None


def _scheme_reply(access: Access, report: Report, listed_pairs: list[Pair]) -> SchemeAlignment:
    """Adds the disagreements that it lists to `listed_pairs`."""
    tally, shown, production = report.tally, report.shown, report.production
    pairs: list[Pair] = []
    following = None
    if shown:
        pairs, cursor = page_of(shown.version, DISAGREEMENTS, limit=MOST_DISAGREEMENTS, after=0)
        listed_pairs += pairs
        if cursor:
            path = access.project.url("api-version-items", shown.version.public_id)
            following = f"{path}?kind={DISAGREEMENTS.kind}&cursor={cursor}"
    listed, held_out = DISAGREEMENTS.counts(tally)
    return SchemeAlignment(
        kappa=rounded(tally.overall.kappa.value),
        interpretation=report.reading or ("n/a" if tally.table.n else "no overlap"),
        agreement_rate=rounded(tally.overall.rate.value),
        n=tally.table.n,
        confusion={
            str(gold): {str(judged): n for judged, n in zip(tally.labels, row, strict=True) if n}
            for gold, row in zip(tally.labels, tally.table.counts.tolist(), strict=True)
            if any(row)
        },
        disagreements=[pair_reply(pair) for pair in pairs],
        reviewed=agreement_reply(tally.overall),
        production=agreement_reply(Agreement(production.kappa, production.agreement)) if production else None,
        blind=agreement_reply(tally.blind),
        assisted=agreement_reply(tally.assisted),
        assisted_gap=figure_reply(report.assisted_gap),
        weighted_kappa=figure_reply(report.weighted_kappa) if report.weighted_kappa else None,
        per_class={
            str(label): ClassAlignment(
                precision=figure_reply(scores.precision),
                recall=figure_reply(scores.recall),
                f1=figure_reply(scores.f1),
            )
            for label, scores in report.classes
        },
        abstentions=tally.abstentions,
        n_unjudged=report.unjudged,
        n_labels_outdated=report.changed,
        n_verdicts_outdated=tally.on_earlier_text,
        n_learned_from=len(shown.version.learned_from) if shown else 0,
        n_disagreements=listed + held_out,
        n_held_out=held_out,
        disagreements_next=following,
        only_tried=bool(shown and shown.only_tried),
        counted_at=tally.counted_at,
    )


class VersionAlignment(BaseModel):
    prompt_version: str
    schemas: list[str]
    n_predictions: int
    mean_kappa: float | None
    kappa_by_schema: dict[str, float | None]

    name: str
    current: bool
    judge: str
    origin: str
    rubric: str
    author: str | None
    note: str
    created_at: datetime
    # Null for a version that has only been tried.
    reviewed: JudgeAgreement | None
    abstentions: int
    n_learned_from: int


def version_reply(entry: Entry) -> VersionAlignment:
    version = entry.version
    kappa = None if entry.only_tried else rounded(entry.tally.overall.kappa.value)
    return VersionAlignment(
        prompt_version=version.public_id,
        schemas=[version.scheme],
        n_predictions=entry.tally.predictions,
        mean_kappa=kappa,
        kappa_by_schema={version.scheme: kappa},
        name=entry.name,
        current=entry.is_current,
        judge=version.judge,
        origin=version.origin,
        rubric=version.rubric,
        author=version.author.name if version.author else None,
        note=version.note,
        created_at=version.created_at,
        reviewed=None if entry.only_tried else agreement_reply(entry.tally.overall),
        abstentions=entry.tally.abstentions,
        n_learned_from=len(version.learned_from),
    )


def history_reply(reports: Sequence[Report]) -> list[VersionAlignment]:
    entries = sorted(
        (entry for report in reports for entry in report.history), key=lambda each: each.version.pk
    )
    return [version_reply(entry) for entry in entries]


class KappaTrend(BaseModel):
    schema_: str = Field(alias="schema")
    series: list[float]
    first: float | None
    last: float | None
    delta: float | None
    direction: Literal["improving", "declining", "stable"]

    model_config = BY_ALIAS


def _trend_reply(report: Report) -> KappaTrend:
    kappas = (rounded(entry.tally.overall.kappa.value) for entry in report.measured)
    series = [kappa for kappa in kappas if kappa is not None]
    delta = series[-1] - series[0] if series else 0
    return KappaTrend(
        schema=report.scheme.name,
        series=series,
        first=series[0] if series else None,
        last=series[-1] if series else None,
        delta=rounded(delta) if series else None,
        direction="improving" if delta > STABLE else "declining" if delta < -STABLE else "stable",
    )


class CardAgreement(BaseModel):
    kappa: float | None
    agreement_rate: float | None
    n: int
    basis: str


class CardBucket(BaseModel):
    range: tuple[float, float]
    n: int
    mean_confidence: float | None
    accuracy: float | None


class CardCalibration(BaseModel):
    n: int
    ece: float | None
    buckets: list[CardBucket]


class CardVerbosity(BaseModel):
    n: int
    positive_label: Value | None
    judge_length_gap: float | None
    human_length_gap: float | None
    length_bias_excess: float | None
    excess: AlignmentFigure
    interpretation: str


class CardPosition(BaseModel):
    flip_rate: float | None
    first_position_rate: float | None
    n_probed: int
    n_usable: int
    # Whether enough items were answered in both orders for the rates to be graded.
    reliable: bool
    flips: AlignmentFigure


def position_reply(position: PositionBias) -> CardPosition:
    return CardPosition(
        flip_rate=rounded(position.flip_rate.value),
        first_position_rate=rounded(position.first_position_rate),
        n_probed=len(position.results),
        n_usable=position.flip_rate.n,
        reliable=position.flip_rate.n >= FEWEST_ITEMS,
        flips=figure_reply(position.flip_rate),
    )


class JudgeCard(BaseModel):
    schema_: str = Field(alias="schema")
    prompt_version: str | None
    verdict: Grade
    # Why there is no grade.
    reason: str | None
    concerns: list[str]
    agreement: CardAgreement
    position: CardPosition | None
    calibration: CardCalibration
    verbosity_bias: CardVerbosity

    model_config = BY_ALIAS


def _card_reply(card: Card, version: str | None) -> JudgeCard:
    agreement, length = card.agreement, card.length
    return JudgeCard(
        schema=card.tally.scheme.name,
        prompt_version=version,
        verdict=card.grade,
        reason=card.why_ungraded,
        concerns=card.concerns,
        agreement=CardAgreement(
            kappa=rounded(agreement.kappa.value),
            agreement_rate=rounded(agreement.rate.value),
            n=agreement.n,
            basis=card.basis,
        ),
        position=position_reply(card.position) if card.position else None,
        calibration=CardCalibration(
            n=card.ece.n,
            ece=rounded(card.ece.value),
            buckets=[
                CardBucket(
                    range=(each.low, each.high),
                    n=each.count,
                    mean_confidence=rounded(each.mean_confidence),
                    accuracy=rounded(each.accuracy.value),
                )
                for each in card.bins
            ],
        ),
        verbosity_bias=CardVerbosity(
            n=length.excess.n,
            positive_label=card.commonest_label if length.excess.n else None,
            judge_length_gap=rounded(length.predicted_gap),
            human_length_gap=rounded(length.gold_gap),
            length_bias_excess=rounded(length.excess.value),
            excess=figure_reply(length.excess),
            interpretation=card.length_reading,
        ),
    )


class AlignmentReport(BaseModel):
    prompt_version: str | None
    prompt_version_by_schema: dict[str, str | None]
    per_schema: dict[str, SchemeAlignment]
    prompt_versions: list[VersionAlignment]
    kappa_trend: KappaTrend | None
    kappa_trends: dict[str, KappaTrend]
    eval_cards: dict[str, JudgeCard]


def report_reply(access: Access, reports: Sequence[Report], asked: str = "") -> AlignmentReport:
    """Records that the person has been shown the disagreements."""
    named = {report.scheme.name: report for report in reports}
    shown = {name: report.shown.version.public_id if report.shown else None for name, report in named.items()}
    trends = {name: _trend_reply(report) for name, report in named.items()}
    listed: list[Pair] = []
    per_schema = {name: _scheme_reply(access, report, listed) for name, report in named.items()}
    show(access, listed)
    return AlignmentReport(
        prompt_version=asked or next(filter(None, shown.values()), None),
        prompt_version_by_schema=shown,
        per_schema=per_schema,
        prompt_versions=history_reply(reports),
        kappa_trend=next(iter(trends.values()), None),
        kappa_trends=trends,
        eval_cards={name: _card_reply(report.card, shown[name]) for name, report in named.items()},
    )
