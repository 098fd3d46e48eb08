"""Whether a judge's verdict depends on the order in which the labels are offered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from annotation.models import on_display
from annotation.schemes import Scheme
from judging.models import Origin, Prediction, PromptVersion
from stats.figure import Figure
from stats.proportions import wilson


@dataclass(frozen=True)
class Probed:
    item_id: int
    external_id: str
    audit_member: bool
    forward: Any
    backward: Any

    @property
    def usable(self) -> bool:
        return self.forward is not None and self.backward is not None

    @property
    def flipped(self) -> bool:
        return self.usable and self.forward != self.backward


@dataclass(frozen=True)
class PositionBias:
    results: list[Probed]
    flip_rate: Figure
    # The share of all answers that name the label offered first. None when there are no answers.
    first_position_rate: float | None


def position_bias(
    version: PromptVersion, scheme: Scheme, among: Sequence[int] | None = None
) -> PositionBias | None:
    """None until the version has been probed."""
    twin = PromptVersion.objects.filter(parent=version, origin=Origin.PROBE).order_by("pk").last()
    if twin is None:
        return None
    probed = Prediction.objects.filter(on_display(), version=twin)
    backward = dict(
        (probed if among is None else probed.filter(item_id__in=among)).values_list("item_id", "value")
    )
    forward = Prediction.objects.filter(on_display(), version=version, item_id__in=backward).order_by(
        "item_id"
    )
    results = [
        Probed(*row, backward[row[0]])
        for row in forward.values_list("item_id", "item__external_id", "item__audit_member", "value")
    ]
    if not results:
        return None
    usable = [result for result in results if result.usable]
    flips = sum(result.flipped for result in usable)
    first, last = (scheme.clean(scheme.options[end].name) for end in (0, -1))
    took_first = sum((result.forward == first) + (result.backward == last) for result in usable)
    return PositionBias(
        results,
        wilson(flips, len(usable), if_empty="The judge answered no item in both orders."),
        took_first / (2 * len(usable)) if usable else None,
    )
