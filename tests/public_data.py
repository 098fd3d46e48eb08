"""Public data sets and their reference figures, which are kept beside the checkout and not in it."""

import json
from functools import cache
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"

needs_public_data = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/data is absent")


@cache
def rows(name):
    """The lines of a data set. They are shared between tests, so leave them as they are."""
    with (FOLDER / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@cache
def expected():
    return json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
