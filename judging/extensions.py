"""Where reports and later packages join in. Each appends to these lists in its `AppConfig.ready()`."""

from collections.abc import Callable, Sequence
from typing import Any

from annotation.schemes import Scheme
from judging.models import PromptVersion
from tenancy.models import Project

# Called with the new current version of a scheme, in the transaction that made it so.
current_changed: list[Callable[[Project, PromptVersion], None]] = []

# Called with the ids of the items that a version has new predictions for, in their transaction.
predictions_stored: list[Callable[[Project, PromptVersion, Sequence[int]], None]] = []

# Up to so many examples, as {item, text, label, note}, for `few_shot.enabled`.
example_pickers: list[Callable[[Project, Scheme, int], list[dict[str, Any]]]] = []
