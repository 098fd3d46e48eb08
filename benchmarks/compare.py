"""Assay beside Potato and Label Studio, which are installed from PyPI in environments of their own.

All three run at once on the same data and take turns in rounds, so that each meets the same machine.
"""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from platformdirs import user_cache_path

from annotation.models import Item
from benchmarks.harness import Timings, measure, measure_together, report, running
from benchmarks.peers import Action, Product, label_studio, ours, potato

CLIENTS = 8
ROUNDS = 3
# How many times as fast as the faster peer, by the number of items.
LABELLING_TARGETS = {1_000: 2, 10_000: 5, 100_000: 30}


def in_turns(actions: dict[str, Sequence[Action]], times: int) -> dict[str, Timings]:
    rounds = [
        {name: measure_together(own, times, warm_up=0 if number else 1) for name, own in actions.items()}
        for number in range(ROUNDS)
    ]
    return {
        name: Timings(
            [took for each in rounds for took in each[name].milliseconds],
            sum(each[name].seconds for each in rounds),
        )
        for name in actions
    }


def compare(
    title: str, costs: dict[str, float], shown: dict[str, object], target: float | None = None
) -> None:
    """`costs` are times, so the least is the best."""
    for name in costs:
        report(f"{title}: {name}", shown[name])
    peer = min((name for name in costs if name != "Assay"), key=costs.__getitem__)
    ratio = costs[peer] / costs["Assay"]
    aim = {"target": f"{target}x", "met": ratio >= target} if target else {}
    report(f"{title}: Assay against {peer}", f"{ratio:.1f}x", **aim)


def by_latency(
    title: str, actions: dict[str, Sequence[Action]], times: int, target: float | None = None
) -> None:
    results = in_turns(actions, times)
    compare(title, {name: timings.p50 for name, timings in results.items()}, dict(results), target)


def by_rate(
    title: str, actions: dict[str, Sequence[Action]], times: int, target: float | None = None
) -> None:
    results = in_turns(actions, times)
    compare(title, {name: 1 / timings.per_second for name, timings in results.items()}, dict(results), target)


def measure_all(products: list[Product], items: int) -> None:
    print(f"\n{items:,} items", flush=True)
    loads = {each.name: each.load_seconds for each in products if each.load_seconds}
    rates = {name: f"{seconds:.1f} s, {items / seconds:,.0f} items/s" for name, seconds in loads.items()}
    compare("Loading a file, with start-up", loads, dict(rates), 2 if items == 100_000 else None)
    alone = {each.name: [each.annotator("alone")] for each in products}
    by_latency("Label and next", alone, 30 if items <= 10_000 else 8, LABELLING_TARGETS.get(items))
    key_press = measure(products[-1].annotator("key-press", whole_page=False), 60)
    report("Assay, the item alone, as on a key press", key_press)
    together = {each.name: [each.annotator(f"together-{n}") for n in range(CLIENTS)] for each in products}
    by_latency(f"{CLIENTS} annotators", together, 4 if items <= 10_000 else 1, 8 if items == 10_000 else None)
    report("Failed replies", ", ".join(f"{each.name} {len(each.errors)}" for each in products))
    over = Item.objects.filter(labelled__gt=1).count()
    report("Assay's items over their cap", over, target="0", met=not over)
    pages = {each.name: [each.queue_page()] for each in products if each.queue_page}
    by_latency("Queue page", pages, 3, 50 if items == 100_000 else None)
    for each in products:
        report(f"Memory without the database: {each.name}", f"{each.memory_mb():.0f} MB")
    by_rate(
        f"Single traces, {CLIENTS} clients",
        {p.name: [p.sender() for _ in range(CLIENTS)] for p in products},
        75,
        2,
    )
    by_rate(
        "Batches of 100", {each.name: [each.batch_sender()] for each in products if each.batch_sender}, 8, 5
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=list(LABELLING_TARGETS))
    parser.add_argument("--environments", type=Path, default=user_cache_path("assay") / "peers")
    options = parser.parse_args()
    for items in options.items:
        with running() as assay, tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            starts = (
                potato.running(options.environments, Path(scratch, "potato"), items),
                label_studio.running(options.environments, Path(scratch, "label-studio"), items),
                ours.running(assay, Path(scratch, "assay"), items),
            )
            measure_all([stack.enter_context(start) for start in starts], items)


if __name__ == "__main__":
    main()
