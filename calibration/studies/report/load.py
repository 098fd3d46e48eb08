"""Reading a study's sample from the database into `Ratings`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from annotation.display import build_view
from annotation.models import Content, Item
from annotation.schemes import Scheme, Span
from annotation.settings import TaskSettings
from calibration.studies.labels import CONTENTS_AT_ONCE, Labelled, labels_on, reading_differently
from calibration.studies.models import Study
from calibration.studies.report.measure import Answers, Json, Ratings
from tenancy.models import Member
from tenancy.sql import fetch

NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Sample:
    """A study's sampled items as parallel lists. An item's position in them is its number in `Ratings`."""

    study: Study
    items: list[int]
    contents: list[int]
    strata: list[int]
    labels: list[Labelled]

    @classmethod
    def of(cls, study: Study) -> "Sample":
        rows = fetch(
            "SELECT item_id, content_id, stratum FROM calibration_sampleditem "
            "WHERE study_id = %s ORDER BY position",
            [study.pk],
        )
        items, contents, strata = ([row[column] for row in rows] for column in range(3))
        labels = labels_on(study.project, dict(zip(items, contents, strict=True)))
        return cls(study, items, contents, strata, [labels[item] for item in items])

    @cached_property
    def names(self) -> dict[int, str]:
        people = {person for labelled in self.labels for person in labelled.blind}
        return dict(Member.objects.filter(pk__in=people).values_list("pk", "name"))

    def changed_unlabelled(self) -> int:
        """How many items can get no label that counts, as they no longer display what the models saw."""
        rows = zip(self.items, self.contents, self.labels, strict=True)
        judged = {item: content for item, content, labels in rows if not labels.blind}
        now = Item.objects.filter(pk__in=judged).values_list("pk", "content_id")
        return len(
            reading_differently(self.study.project, [(judged[item], content) for item, content in now])
        )

    def ratings(self, place: int, scheme: Scheme) -> Ratings:
        judges, confidence, changed = self._answers(place)
        people: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        gold, labelled = {}, []
        by_majority = self.study.settings.human.gold == "majority"
        for number, labels in enumerate(self.labels):
            given = {
                person: each[scheme.name] for person, each in labels.blind.items() if scheme.name in each
            }
            if not given or number in changed:
                continue
            labelled.append(number)
            for person, value in given.items():
                people[self.names[person]][number] = value
            values = list(given.values())
            decided = labels.adjudicated.get(scheme.name, scheme.gold(values)) if by_majority else values[0]
            if decided is not None:
                gold[number] = decided
        # An item stands for its stratum's items, shared among those of them that were labelled.
        sizes, covered = self.study.strata, Counter(self.strata[number] for number in labelled)
        weights = np.array(
            [sizes[stratum] / max(covered[stratum], 1) for stratum in self.strata], dtype=float
        )
        in_order = sum(self.labels[number].served_by_study for number in labelled)
        representative = len(labelled) >= NEARLY_ALL * len(self.items) or 2 * in_order >= len(labelled)
        ratings = Ratings(scheme, weights, gold, people, judges, confidence, representative=representative)
        return self._on_one_axis(ratings, scheme) if isinstance(scheme, Span) else ratings

    def _answers(self, scheme: int) -> tuple[dict[str, dict[int, Any]], dict[str, Any], set[int]]:
        """Each judge's votes and confidences, and the items that changed between one judge and the next."""
        names, numbers = self.study.settings.judge_names, {item: n for n, item in enumerate(self.items)}
        judges: dict[str, dict[int, Any]] = {name: {} for name in names}
        confidence = {name: np.zeros(len(self.items)) for name in names}
        other_contents = {}
        for judge, rows in fetch(
            """
            SELECT a.judge, json_agg(json_build_array(a.item_id, a.content_id, a.value, a.confidence))::text
            FROM calibration_studyanswer a JOIN calibration_sampleditem s USING (study_id, item_id)
            WHERE a.study_id = %s AND a.scheme = %s GROUP BY a.judge
            """,
            [self.study.pk, scheme],
        ):
            votes, stated = judges[names[judge]], confidence[names[judge]]
            for item, content, value, share in msgspec.json.decode(rows):
                number = numbers[item]
                if content != self.contents[number]:
                    other_contents[self.contents[number], content] = number
                if value is not None:
                    votes[number], stated[number] = value, share
        changed = {other_contents[pair] for pair in reading_differently(self.study.project, other_contents)}
        for votes in judges.values():
            for number in changed:
                votes.pop(number, None)
        return judges, confidence, changed

    def _on_one_axis(self, ratings: Ratings, scheme: Span) -> Ratings:
        """Count offsets through an item's target field, and then through any other field that has a span."""
        raters = [ratings.gold, *ratings.people.values(), *ratings.judges.values()]
        marked: defaultdict[int, set[str]] = defaultdict(set)
        for answers in raters:
            for number, spans in answers.items():
                marked[number].update(span["field"] for span in spans if "field" in span)
        starts, lengths = [], []
        for number, view in enumerate(self._views()):
            home, length = scheme.target_field or view.main_key, 0
            offsets = {}
            for field in sorted(view.fields, key=lambda field: field.key != home):
                for step, part in enumerate(field.steps if field.key in {home, *marked[number]} else ()):
                    offsets["" if field.key == home else field.key, step] = length
                    length += len(part.text)
            starts.append(offsets)
            lengths.append(length)

        def shifted(number: int, spans: list[Json]) -> Iterable[Json]:
            for span in spans:
                by = starts[number].get((span.get("field", ""), span.get("step", 0)))
                if by is not None and span["label"] in scheme.names:
                    # An imported span was never checked against the text.
                    lengths[number] = max(lengths[number], span["end"] + by)
                    yield span | {"start": span["start"] + by, "end": span["end"] + by} if by else span

        def moved(answers: Answers) -> Answers:
            return {number: list(shifted(number, spans)) for number, spans in answers.items()}

        return replace(
            ratings,
            gold=moved(ratings.gold),
            people={name: moved(answers) for name, answers in ratings.people.items()},
            judges={name: moved(answers) for name, answers in ratings.judges.items()},
            lengths=lengths,
        )

    def _views(self) -> Iterable[Any]:
        task = TaskSettings.of(self.study.project)
        for start in range(0, len(self.contents), CONTENTS_AT_ONCE):
            batch = self.contents[start : start + CONTENTS_AT_ONCE]
            data = dict(Content.objects.filter(pk__in=batch).values_list("pk", "data"))
            yield from (build_view(task, data.get(pk, {})) for pk in batch)
