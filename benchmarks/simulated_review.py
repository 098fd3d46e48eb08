"""Public data as production traffic, and simulated reviewers who work through it as the queue serves it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stats.audit import DAY_SECONDS, Mask, Members, Periods, closing_times, is_audit_turn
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
    # Of each item in the traffic.
    period: Ints


def review(
    batch: Ints,
    priority: Floats,
    served_after: Sequence[int],
    rng: np.random.Generator,
    *,
    batches_a_day: int = 1,
    skipping: Floats | float = 0.0,
) -> Reviewed:
    """Each batch of arrivals joins the queue, and then so many assignments are served.

    `skipping` is the chance, for all items or for each, that it gets no label from anyone.
    """
    draw, chance = rng.random(len(batch)), np.broadcast_to(skipping, len(batch))
    member = draw < AUDIT_SHARE
    served, labelled = np.zeros(len(batch), dtype=bool), np.zeros(len(batch), dtype=bool)
    by_draw, by_priority = np.argsort(draw)[: member.sum()], np.argsort(-priority)
    arrival = DAY_SECONDS * (np.arange(len(served_after)) + 0.5) / batches_a_day
    labelled_at, number = np.zeros(len(batch)), 0
    for latest, count in enumerate(served_after):
        open_items = (batch <= latest) & ~served
        audit, queue = (iter(order[open_items[order]][: 2 * count]) for order in (by_draw, by_priority))
        for _ in range(count):
            number += 1
            lanes = (audit, queue) if is_audit_turn(number) else (queue,)
            item = next((item for lane in lanes for item in lane if not served[item]), None)
            if item is not None:
                served[item], labelled[item] = True, rng.random() >= chance[item]
                labelled_at[item] = arrival[latest] + 1
    waiting = member & ~served
    closings = closing_times(
        arrived=arrival[batch[waiting]], draw=draw[waiting], labelled=labelled_at[member & labelled]
    )
    days = np.arange(len(arrival)) // batches_a_day
    _, firsts, period = np.unique(
        days + np.searchsorted(closings, arrival), return_index=True, return_inverse=True
    )
    return Reviewed(
        Periods(np.bincount(period[batch]), np.full(len(firsts), AUDIT_SHARE), days[firsts]),
        Members(period[batch[member]], draw[member], labelled[member], ~served[member]),
        np.flatnonzero(member),
        labelled,
        period[batch],
    )
