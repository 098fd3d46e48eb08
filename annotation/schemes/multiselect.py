import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal

from annotation.display import View
from annotation.schemes.base import Labelled, quote

_SEPARATOR = re.compile(r"[,;|\n]")


class Multiselect(Labelled):
    """Any number of labels, none included. Its value lists them in the scheme's order."""

    harmless_keys = Labelled.harmless_keys | {"display_config"}
    widget = "review/widgets/multiselect.html"

    annotation_type: Literal["multiselect"] = "multiselect"

    def to_form(self, value: Any) -> list[str]:
        return list(value)

    def from_form(self, values: list[str]) -> list[str]:
        return values

    def clean(self, value: Any, view: View | None = None) -> list[str]:
        if isinstance(value, str):
            # A spreadsheet holds the list in one cell.
            whole = self.find_label(value)
            value = (
                [whole] if whole else [part for part in _SEPARATOR.split(value.strip("[] ")) if part.strip()]
            )
        if not isinstance(value, list | tuple):
            raise self.refuse(f"{quote(value)} should be a list of labels, or [] for none.")
        ticked = {self.clean_label(each) for each in value}
        return [name for name in self.names if name in ticked]

    def read_judged(self, value: Any, view: View | None = None) -> list[str] | None:
        # An empty reply is not the judge saying that no label applies.
        return None if isinstance(value, str) and not value.strip() else super().read_judged(value, view)

    def gold(self, values: Sequence[Any]) -> list[str] | None:
        """The labels that most people ticked. A label that splits them evenly is a tie."""
        counts = Counter(name for value in values for name in value)
        if not values or any(2 * count == len(values) for count in counts.values()):
            return None
        return [name for name in self.names if 2 * counts[name] > len(values)]

    def vote(self, samples: Sequence[Any]) -> tuple[list[str] | None, float]:
        """The labels in at least half of the answers. Confidence is their mean share of all k samples."""
        answers = [sample for sample in samples if sample is not None]
        if not answers:
            return None, 0.0
        counts = Counter(name for answer in answers for name in answer)
        kept = [name for name in self.names if 2 * counts[name] >= len(answers)]
        agreeing = [counts[name] for name in kept] or [len(answers) - count for count in counts.values()]
        return kept, fmean(agreeing or [len(answers)]) / len(samples)

    def describe(self, value: Any) -> str:
        return (
            (", ".join(value) or "None of the labels") if isinstance(value, list) else super().describe(value)
        )

    def judge_schema(self, *, reverse: bool = False) -> dict[str, Any]:
        return {
            "type": "array",
            "items": {"type": "string", "enum": [each.name for each in self.offered(reverse)]},
        }

    def judge_instructions(self, *, reverse: bool = False) -> str:
        return (
            f"List every label that applies, or give an empty list if none does:\n{self.list_labels(reverse)}"
        )
