"""Public data as production traffic, and simulated reviewers who work through it as the queue serves it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stats.audit import Mask, Members, Periods, is_audit_turn
from stats.certification import Judged
from stats.figure import Floats, Ints
from stats.jury import ABSTAINED

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
AUDIT_SHARE = 0.2
FAIL, PASS = 0, 1

# Per data set: what passes, the fields that a project would see, and five judges, the current one first.
SETS: dict[str, tuple[Callable[[Any], bool], tuple[str, ...], tuple[str, ...]]] = {
    "agent_outcomes": (
        lambda label: label == "success",
        ("source", "n_steps"),
        (
            "gemini-3-flash-preview-thinking",
            "gpt-5.2-thinking",
            "kimi-k2.5-thinking",
            "deepseek-v3.2-thinking",
            "qwen3-30b-a3b-thinking-2507",
        ),
    ),
    "error_detection": (
        lambda label: label == "no_error",
        ("task", "generator"),
        (
            "gpt-4-0125-preview",
            "gpt-4-0613",
            "claude-3-opus-20240229",
            "gemini-1.0-pro-001",
            "qwen1.5-72b-chat",
        ),
    ),
    "error_types": (
        lambda labels: "contradictory" not in labels,
        ("domain", "generator"),
        ("o3-mini", "claude-3-7-sonnet", "deepseek-r1", "gemini-2-0-flash-thinking", "gpt4o"),
    ),
}


@cache
def data_set(name: str) -> Judged:
    passes, fields, judges = SETS[name]
    with (DATA / f"{name}.jsonl").open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row.get("split") != "iaa"]

    def vote(row: dict[str, Any], judge: str) -> int:
        [verdict] = row["judges"].get(judge, [None])
        return ABSTAINED if verdict is None else int(passes(verdict))

    return Judged(
        np.array([[vote(row, judge) for judge in judges] for row in rows]),
        [{field: row[field] for field in fields} for row in rows],
        np.array([int(passes(row["human"].get("gold", row["human"].get("first")))) for row in rows]),
    )


def draw_traffic(items: Judged, size: int, rng: np.random.Generator, failures: float | None = None) -> Ints:
    """Rows drawn with replacement, at the data's own failure rate unless another is given."""
    if failures is None:
        return rng.integers(len(items), size=size)
    failed = items.gold == FAIL
    return rng.choice(
        len(items), size, p=np.where(failed, failures / failed.sum(), (1 - failures) / (~failed).sum())
    )


def worst_first(votes: Ints, rng: np.random.Generator) -> Floats:
    """A priority: the number of judges who say that the item failed, with ties in random order."""
    return (votes == FAIL).sum(1) + rng.random(len(votes))


@dataclass(frozen=True)
class Reviewed:
    periods: Periods
    members: Members
    # Positions in the traffic: of each member, and of everything that got a label.
    member_items: Ints
    labelled: Mask


def review(
    day: Ints, priority: Floats, per_day: int, rng: np.random.Generator, *, skipping: float = 0.0
) -> Reviewed:
    """Each day's arrivals join the queue, and then `per_day` assignments are served."""
    draw = rng.random(len(day))
    member = draw < AUDIT_SHARE
    served, labelled = np.zeros(len(day), dtype=bool), np.zeros(len(day), dtype=bool)
    by_draw, by_priority = np.argsort(draw)[: member.sum()], np.argsort(-priority)
    number = 0
    for today in range(day.max() + 1):
        open_items = (day <= today) & ~served
        audit, queue = (iter(order[open_items[order]][: 2 * per_day]) for order in (by_draw, by_priority))
        for _ in range(per_day):
            number += 1
            lanes = (audit, queue) if is_audit_turn(number) else (queue,)
            item = next((item for lane in lanes for item in lane if not served[item]), None)
            if item is not None:
                served[item], labelled[item] = True, rng.random() >= skipping
    sizes = np.bincount(day)
    return Reviewed(
        Periods(sizes, np.full(len(sizes), AUDIT_SHARE)),
        Members(day[member], draw[member], labelled[member], ~served[member]),
        np.flatnonzero(member),
        labelled,
    )
