from typing import Any


def read_share(value: Any) -> Any:
    """A share as people type it: 0.9, 0,9 or 90%. A bare 90 is refused, as 1 could then mean either."""
    if not isinstance(value, str | int | float):
        return value
    text = str(value).strip().replace(",", ".")
    try:
        share = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        share = float("nan")
    if not -1 <= share <= 1:
        raise ValueError("should be a share such as 0.1, or a percentage such as 10%.")
    return share
