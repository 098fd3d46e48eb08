"""When further samples from a judge cannot change its vote."""

from collections import Counter
from collections.abc import Hashable, Sequence


def vote_is_decided(samples: Sequence[Hashable | None], k: int) -> bool:
    """Whether the leading label stays ahead whatever the rest of the k samples say.

    None is an abstention: it uses up a sample and votes for nothing.
    """
    counts = [count for _, count in Counter(s for s in samples if s is not None).most_common(2)]
    leader, runner_up = [*counts, 0, 0][:2]
    return len(samples) >= k or leader - runner_up > k - len(samples)
