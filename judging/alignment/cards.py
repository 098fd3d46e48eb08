"""A judge's card: what speaks against trusting it, and a grade once there is enough to go on."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from judging.alignment.extensions import Production
from judging.alignment.position import PositionBias
from judging.alignment.tally import Agreement, Tally
from stats.confidence import ReliabilityBin, expected_calibration_error, reliability_bins
from stats.figure import Figure, Floats
from stats.gaps import LengthBias, length_bias
from stats.proportions import wilson
from ui.formats import count, number, percent, with_interval

FEWEST_ITEMS = 30
GOOD_KAPPA = 0.6
# A good kappa is not yet established while its interval reaches below this.
DOUBTFUL_KAPPA = 0.4
MOST_ECE = 0.15
MOST_ABSTENTIONS = 0.1
MOST_FLIPS = 0.1
LEAST_LENGTH_EXCESS = 20
CONFIDENCE_BINS = 5
UNAUDITED = (
    "It is measured only on the items that were reviewed, and may do worse on the rest. "
    f"A blind audit of {FEWEST_ITEMS} items would show that."
)


class Grade(StrEnum):
    NONE = "not yet measured"
    TRUSTWORTHY = "trustworthy"
    CAUTION = "use with caution"
    REVIEW = "needs review"


@dataclass(frozen=True)
class Card:
    tally: Tally
    production: Production | None
    position: PositionBias | None
    # The items were picked for a trial.
    picked: bool
    # Whether people have labelled every item, so that the queue's choice of them cannot matter.
    all_reviewed: Callable[[], bool]

    @cached_property
    def on_production(self) -> bool:
        return self.production is not None and self.production.agreement.n >= FEWEST_ITEMS

    @cached_property
    def agreement(self) -> Agreement:
        """Never from assisted labels: accepting the judge's suggestions would earn it a top grade."""
        if self.production and self.on_production:
            return Agreement(self.production.kappa, self.production.agreement)
        return self.tally.blind

    @property
    def basis(self) -> str:
        return "the blind audit" if self.on_production else "blind labels of reviewed items"

    @property
    def why_ungraded(self) -> str | None:
        if self.picked:
            return "This version has only been tried on a few items. Run it for a grade."
        if self.agreement.n < FEWEST_ITEMS:
            return (
                f"A grade needs {FEWEST_ITEMS} items with a blind label and a verdict. "
                f"So far there {'is' if self.agreement.n == 1 else 'are'} {self.agreement.n}."
            )
        return self.agreement.kappa.reason

    @property
    def grade(self) -> Grade:
        if self.why_ungraded:
            return Grade.NONE
        if len(self._faults) > 1 or (self.agreement.kappa.value or 0) < DOUBTFUL_KAPPA:
            return Grade.REVIEW
        return Grade.CAUTION if self.concerns else Grade.TRUSTWORTHY

    @property
    def tone(self) -> str:
        tones = {Grade.TRUSTWORTHY: "as-good", Grade.CAUTION: "as-warn", Grade.REVIEW: "as-bad"}
        return tones.get(self.grade, "")

    @cached_property
    def concerns(self) -> list[str]:
        if self.why_ungraded or self.on_production or self.all_reviewed():
            return self._faults
        return [*self._faults, UNAUDITED]

    @cached_property
    def _faults(self) -> list[str]:
        checks = (self._low_kappa, self._abstains, self._miscalibrated, self._swayed_by_length, self._flips)
        return [concern for check in checks if (concern := check())]

    @cached_property
    def _stated(self) -> tuple[Floats, Floats]:
        """Each answer's stated confidence, and whether it was right."""
        cells = [cell for cell in self.tally.answered if cell.confidence is not None]
        rows = np.array([(cell.confidence, cell.gold == cell.judged) for cell in cells], float).reshape(-1, 2)
        confidence, right = np.repeat(rows, [cell.items for cell in cells], axis=0).T
        return confidence.clip(0, 1), right

    @cached_property
    def ece(self) -> Figure:
        if not len(self._stated[0]):
            return Figure.undefined("The judge stated no confidence.")
        return expected_calibration_error(*self._stated, n_bins=CONFIDENCE_BINS)

    @cached_property
    def bins(self) -> list[ReliabilityBin]:
        return reliability_bins(*self._stated, n_bins=CONFIDENCE_BINS)

    @cached_property
    def commonest_label(self) -> Any:
        return self.tally.labels[int(self.tally.table.counts.sum(1).argmax())]

    @cached_property
    def length(self) -> LengthBias:
        moments = np.zeros((3, 2, 2))
        for cell in self.tally.answered:
            row, column = (int(label != self.commonest_label) for label in (cell.gold, cell.judged))
            moments[:, row, column] += (cell.measured, cell.lengths, cell.squared_lengths)
        if not moments[0].any():
            return LengthBias(None, None, Figure.undefined("No item's length was recorded."))
        return length_bias(*moments)

    @property
    def length_reading(self) -> str:
        excess = self.length.excess
        if excess.n < FEWEST_ITEMS or excess.value is None:
            return excess.reason or f"Too few items to tell; {FEWEST_ITEMS} are needed."
        return self._swayed_by_length() or "No evidence that length sways the judge more than people."

    def _low_kappa(self) -> str:
        kappa = self.agreement.kappa
        if self.why_ungraded or kappa.value is None:
            return ""
        if kappa.value < GOOD_KAPPA:
            return f"Kappa is {with_interval(kappa)}, below {GOOD_KAPPA}."
        if kappa.low is not None and kappa.low < DOUBTFUL_KAPPA:
            return f"Kappa may be as low as {number(kappa.low)}. More labels would settle it."
        return ""

    def _abstains(self) -> str:
        share = wilson(self.tally.abstentions, self.tally.judged)
        if share.n >= FEWEST_ITEMS and (share.value or 0) > MOST_ABSTENTIONS:
            return f"It gave no verdict on {percent(share.value)} of items, which kappa leaves out."
        return ""

    def _miscalibrated(self) -> str:
        ece = self.ece
        if ece.n >= FEWEST_ITEMS and (ece.value or 0) > MOST_ECE and (ece.low or 0) > 0:
            return f"Its stated confidence is off by {number(100 * (ece.value or 0), 0)} points on average."
        return ""

    def _swayed_by_length(self) -> str:
        excess = self.length.excess
        if excess.n < FEWEST_ITEMS or excess.value is None or abs(excess.value) <= LEAST_LENGTH_EXCESS:
            return ""
        if (excess.low or 0) <= 0 <= (excess.high or 0):
            return ""
        return (
            f"It gives “{self.tally.scheme.describe(self.commonest_label)}” to "
            f"{'longer' if excess.value > 0 else 'shorter'} items than people do, "
            f"by {count(abs(excess.value))} characters."
        )

    def _flips(self) -> str:
        flips = self.position.flip_rate if self.position else None
        if flips and flips.n >= FEWEST_ITEMS and (flips.value or 0) >= MOST_FLIPS:
            return f"Reversing the order of the labels changed {percent(flips.value)} of its verdicts."
        return ""
