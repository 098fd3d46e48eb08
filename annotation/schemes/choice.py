"""What the schemes with one answer out of several share."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from annotation.display import View
from annotation.schemes.base import Labelled


class SingleChoice(Labelled):
    @property
    def categories(self) -> tuple[Any, ...]:
        return self.names

    def clean(self, value: Any, view: View | None = None) -> Any:
        return self.clean_label(value)

    def gold(self, values: Sequence[Any]) -> Any:
        top = Counter(values).most_common(2)
        return top[0][0] if len(top) == 1 or (top and top[0][1] > top[1][1]) else None

    def vote(self, samples: Sequence[Any]) -> tuple[Any, float]:
        counts = Counter(samples)
        winner = max(self.categories, key=counts.__getitem__)
        return (winner, counts[winner] / len(samples)) if counts[winner] else (None, 0.0)

    def judge_schema(self, *, reverse: bool = False) -> dict[str, Any]:
        return {"type": "string", "enum": [option.name for option in self.offered(reverse)]}

    def judge_instructions(self, *, reverse: bool = False) -> str:
        return f"Choose exactly one of these labels:\n{self.list_labels(reverse)}"
