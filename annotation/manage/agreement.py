"""How far people agree with one another."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import msgspec
import numpy as np

from annotation.models import Lane, on_display_sql
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from stats.agreement import fleiss_kappa, krippendorff_alpha
from stats.classification import accuracy, cohen_kappa, landis_koch
from stats.confusion import Confusion, encode
from stats.figure import Figure, Ints
from stats.multiselect import encode_sets, exact_match, set_agreement, set_kappa
from tenancy.memo import remembered_if_large
from tenancy.models import Member, Project
from tenancy.sql import fetch

MOST_ITEMS = 10_000
MOST_PAIRS = 15

# Kappa and raw agreement of two lists of answers, given by their positions among all answers.
Compare = Callable[[Ints, Ints], tuple[Figure, Figure]]


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    kappa: Figure
    agreement: Figure


@dataclass(frozen=True)
class SchemeAgreement:
    scheme: str
    # What was compared, where that is not the whole answer.
    basis: str
    n: int
    n_people: int
    # Answers given with a judge's verdict in view, which pulls people toward one another.
    n_assisted: int
    fleiss_kappa: Figure
    krippendorff_alpha: Figure
    interpretation: str | None
    pairs: list[Pair]


# Each person's last answers from before they saw anyone else's, on the newest items that several labelled.
_INDEPENDENT = f"""
    SELECT DISTINCT ON (item_id, annotator_id) item_id, annotator_id, answers::text, saw_verdict
    FROM annotation_label l
    WHERE item_id = ANY(ARRAY(
        SELECT id FROM annotation_item WHERE project_id = %s AND labelled > 1
        ORDER BY id DESC LIMIT {MOST_ITEMS}
    )) AND lane <> '{Lane.ADJUDICATION}' AND NOT saw_answers
      AND (SELECT {on_display_sql("l")} FROM annotation_item i WHERE id = l.item_id)
    ORDER BY item_id, annotator_id, id DESC
"""


def compared_schemes(project: Project) -> list[Scheme]:
    return [scheme for scheme in TaskSettings.of(project).annotation_schemes if scheme.judgeable]


def agreement_between_people(project: Project, only: Scheme | None = None) -> list[SchemeAgreement]:
    def work() -> tuple[list[SchemeAgreement], int]:
        rows = [
            (i, who, msgspec.json.decode(a), aided) for i, who, a, aided in fetch(_INDEPENDENT, [project.pk])
        ]
        names = dict(Member.objects.filter(pk__in={row[1] for row in rows}).values_list("pk", "name"))
        schemes = [only] if only else compared_schemes(project)
        return [_of_scheme(scheme, rows, names) for scheme in schemes], len(rows) * len(schemes)

    name = f"agreement:{compared_schemes(project).index(only) if only else 'all'}"
    return remembered_if_large(project, name, work, size=lambda result: result[1])[0]


def _of_scheme(scheme: Scheme, rows: Sequence[tuple[Any, ...]], names: dict[int, str]) -> SchemeAgreement:
    rows = [row for row in rows if scheme.name in row[2]]
    raters = Counter(row[0] for row in rows)
    rows = [row for row in rows if raters[row[0]] > 1]
    numbered, item = np.unique(np.array([row[0] for row in rows], dtype=np.int64), return_inverse=True)
    measure = _single_choice if scheme.categories else _sets_of_labels
    fleiss, alpha, compare = measure(scheme, [row[2][scheme.name] for row in rows], item, len(numbered))
    return SchemeAgreement(
        scheme=scheme.name,
        basis="which labels were marked on an item, wherever in its text" if scheme.marks_text else "",
        n=len(numbered),
        n_people=len({row[1] for row in rows}),
        n_assisted=sum(row[3] for row in rows),
        fleiss_kappa=fleiss,
        krippendorff_alpha=alpha,
        interpretation=landis_koch(fleiss.value),
        pairs=[Pair(names[a], names[b], *compare(left, right)) for a, b, left, right in _busiest_pairs(rows)],
    )


def _single_choice(scheme: Scheme, answers: list[Any], item: Ints, n: int) -> tuple[Figure, Figure, Compare]:
    categories = scheme.categories or ()
    k, codes = len(categories), encode(answers, categories)
    counts = np.bincount(item * k + codes, minlength=n * k).reshape(n, k)

    def compare(left: Ints, right: Ints) -> tuple[Figure, Figure]:
        table = Confusion.from_codes(codes[left], codes[right], k)
        return cohen_kappa(table), accuracy(table)

    return (
        fleiss_kappa(counts),
        krippendorff_alpha(counts, level="ordinal" if scheme.ordinal else "nominal"),
        compare,
    )


def _sets_of_labels(scheme: Scheme, answers: list[Any], item: Ints, n: int) -> tuple[Figure, Figure, Compare]:
    if scheme.marks_text:
        answers = [[span["label"] for span in spans] for spans in answers]
    ticks = encode_sets(answers, [option.name for option in scheme.options])
    per_item = np.zeros((n, ticks.shape[1]))
    np.add.at(per_item, item, ticks)

    def compare(left: Ints, right: Ints) -> tuple[Figure, Figure]:
        return set_kappa(ticks[left], ticks[right]), exact_match(ticks[left], ticks[right])

    return *set_agreement(per_item, np.bincount(item, minlength=n).astype(float)), compare


def _busiest_pairs(rows: Sequence[tuple[Any, ...]]) -> list[tuple[int, int, Ints, Ints]]:
    """The pairs of people who share the most items, with the positions of their answers to those."""
    answered: dict[int, dict[int, int]] = {}
    for position, (item, person, *_) in enumerate(rows):
        answered.setdefault(person, {})[item] = position
    busiest = sorted(answered, key=lambda person: -len(answered[person]))[: 2 * MOST_PAIRS]
    shared = {(a, b): answered[a].keys() & answered[b].keys() for a, b in combinations(sorted(busiest), 2)}
    pairs = sorted((pair for pair in shared if shared[pair]), key=lambda pair: -len(shared[pair]))[
        :MOST_PAIRS
    ]
    return [
        (a, b, *(np.array([answered[person][item] for item in shared[a, b]]) for person in (a, b)))  # type: ignore[misc]
        for a, b in pairs
    ]
