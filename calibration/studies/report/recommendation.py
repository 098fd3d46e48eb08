"""Which judge to trust and how far, in plain words."""

from collections.abc import Mapping
from enum import StrEnum
from statistics import fmean

from calibration.studies.report.measure import Json
from ui.formats import count, percent, with_interval

ENOUGH_ITEMS = 30
# Where Landis and Koch's fair, moderate and substantial agreement begin.
FAIR, MODERATE, SUBSTANTIAL = 0.2, 0.4, 0.6
MOST_ABSTENTIONS = 0.1


class Trust(StrEnum):
    """From worst to best."""

    NO = "do_not_trust"
    UNKNOWN = "unknown"
    WITH_REVIEW = "with_review"
    YES = "trust"

    @property
    def rank(self) -> int:
        return list(Trust).index(self)


def headline_of(scheme: Json, judge: str) -> Json:
    return scheme["per_model"][judge]["intervals"][scheme["headline"]["key"]]


def abstained_share(scheme: Json, judge: str) -> float:
    return scheme["per_model"][judge]["n_abstained"] / max(scheme["n_gold"], 1)


def trust_in(scheme: Json, judge: str) -> Trust:
    kappa, abstained = headline_of(scheme, judge), abstained_share(scheme, judge)
    if scheme["n_gold"] >= ENOUGH_ITEMS and abstained > 0.5:
        return Trust.NO
    if kappa["low"] is None or kappa["n"] < ENOUGH_ITEMS:
        return Trust.UNKNOWN
    if kappa["value"] >= MODERATE and not scheme["representative"]:
        return Trust.UNKNOWN
    if kappa["low"] >= SUBSTANTIAL and abstained <= MOST_ABSTENTIONS:
        return Trust.YES
    if kappa["value"] >= MODERATE and kappa["low"] >= FAIR:
        return Trust.WITH_REVIEW
    return Trust.NO if kappa["value"] < MODERATE and kappa["high"] < SUBSTANTIAL else Trust.UNKNOWN


def rank(schemes: Mapping[str, Json], usage: Mapping[str, Json]) -> list[Json]:
    """The judges, best first. Kappa is scaled by the share answered, or ducking hard items would pay."""
    rows = []
    for judge, used in usage.items():
        scores = [
            kappa * (1 - abstained_share(scheme, judge))
            for scheme in schemes.values()
            if (kappa := headline_of(scheme, judge)["value"]) is not None
        ]
        labelled = [scheme for scheme in schemes.values() if scheme["n_gold"]]
        trust = min((trust_in(each, judge) for each in labelled), key=lambda t: t.rank, default=Trust.UNKNOWN)
        score = round(fmean(scores), 6) if scores else None
        rows.append({"model": judge, "score": score, "trust": trust.value, **used})
    return sorted(rows, key=lambda row: (row["score"] is None, -(row["score"] or 0), row["cost_usd"] or 0))


def recommend(schemes: Mapping[str, Json], ranking: list[Json]) -> Json:
    best = max(ranking, key=lambda row: Trust(row["trust"]).rank)
    judge, trust = best["model"], Trust(best["trust"])
    labelled = {name: scheme for name, scheme in schemes.items() if scheme["n_gold"]}
    whom = judge if len(ranking) == 1 else "any of these judges"
    verdict = {
        Trust.YES: f"Trust {judge}.",
        Trust.WITH_REVIEW: f"Use {judge}, but keep people checking its work.",
        Trust.UNKNOWN: f"There is not enough evidence to trust {whom} yet.",
        Trust.NO: f"Do not trust {whom}.",
    }[trust]
    reasons = [] if labelled else ["No item in the sample has gold from a blind label."]
    # The scheme that decides the finding comes first.
    for name, scheme in sorted(labelled.items(), key=lambda each: trust_in(each[1], judge).rank):
        lines = [_agreement(scheme, judge), *_caveats(scheme, judge, ranking, trust)]
        reasons += [_about(name, line, judge) for line in lines] if len(schemes) > 1 else lines
    if labelled:
        reasons += [
            f"No blind label answers {name}, so this says nothing of it."
            for name in schemes
            if name not in labelled
        ]
    if trust is Trust.UNKNOWN and labelled:
        reasons.append("More labelled items would settle it.")
    return {
        "model": judge if trust in (Trust.YES, Trust.WITH_REVIEW) else None,
        "trust": trust.value,
        "text": f"{verdict} {reasons[0]}",
        "verdict": verdict,
        "reasons": reasons,
    }


def _about(scheme: str, line: str, judge: str) -> str:
    return f"For {scheme}, {line if line.startswith(judge) else _lower_first(line)}"


def _agreement(scheme: Json, judge: str) -> str:
    kappa, plain = headline_of(scheme, judge), scheme["per_model"][judge]["intervals"][scheme["plain"]["key"]]
    if not kappa["n"]:
        return f"{judge} gave no usable answer on the labelled items."
    if kappa["value"] is None:
        return f"Kappa is undefined for {judge}. {kappa['reason']}"
    title = scheme["headline"]["title"]
    return (
        f"On {count(kappa['n'])} blind-labelled item{'s' * (kappa['n'] != 1)}, {judge} reaches "
        f"{title if title.startswith('Cohen') else title.lower()} {with_interval(kappa)} against people, "
        f"with {_lower_first(scheme['plain']['title'])} {with_interval(plain, 'percent')}."
    )


def _lower_first(title: str) -> str:
    return title[0].lower() + title[1:]


def _caveats(scheme: Json, judge: str, ranking: list[Json], trust: Trust) -> list[str]:
    scores, lines = scheme["per_model"][judge], []
    if not scheme["representative"]:
        lines.append("Most of these labels were not made in random order, so they cannot vouch for a judge.")
    if (abstained := abstained_share(scheme, judge)) > MOST_ABSTENTIONS:
        lines.append(f"It gave no usable answer on {percent(abstained)} of the labelled items.")
    rivals = [row["model"] for row in ranking if row["model"] != judge]
    if rivals and trust is not Trust.NO and (lead := _lead(scheme, judge, rivals[0])) is not None:
        lines.append(
            f"Item by item, it is closer to people than {rivals[0]} by more than chance explains."
            if lead > 0
            else f"There is no evidence yet that it beats {rivals[0]}, so cost and speed may decide."
        )
    people = scheme["iaa"]["people"]["krippendorff"]["intervals"]["alpha"]
    if people["value"] is not None and people["n"] >= ENOUGH_ITEMS and people["value"] < MODERATE:
        lines.append(
            f"People agree poorly with each other, at alpha {with_interval(people)}, which limits any judge. "
            "Clarify the guidelines first."
        )
    if (passed := scores["alt_test"]["passed"]) is not None:
        lines.append(
            "It passes the alt-test: it does as well as at least half of the people."
            if passed
            else "It does not pass the alt-test, so it is not shown to do as well as one of the people."
        )
    if scores["calibration"]["auroc"] is not None and not scores["calibration"]["separates"]:
        lines.append(
            "Its confidence is not shown to separate right answers from wrong ones; do not filter by it."
        )
    return lines


def _lead(scheme: Json, judge: str, rival: str) -> float | None:
    """The lower end of the judge's lead."""
    lead = next(each for each in scheme["leads"] if {each["first"], each["second"]} == {judge, rival})
    if lead["low"] is None:
        return None
    return lead["low"] if lead["first"] == judge else -lead["high"]
