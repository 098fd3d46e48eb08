from typing import Literal

from annotation.schemes.choice import SingleChoice


class Radio(SingleChoice):
    """One label, from buttons."""

    widget = "review/widgets/radio.html"

    annotation_type: Literal["radio"] = "radio"
    horizontal: bool = False
