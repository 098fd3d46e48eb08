from typing import Literal

from annotation.schemes.choice import SingleChoice


class Select(SingleChoice):
    """One label, from a drop-down list."""

    widget = "review/widgets/select.html"

    annotation_type: Literal["select"] = "select"
