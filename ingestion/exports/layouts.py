"""What a row of an export stands for, as nested JSON and as a table's columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from operator import itemgetter
from typing import Any, NamedTuple

from annotation.models import Lane
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from ingestion.exports.records import Record
from ingestion.projects.potato_answers import pair_names, to_pairs


class Kind(StrEnum):
    """Named as Arrow names its types. A value that is not a scalar goes in a text column as JSON."""

    TEXT = "string"
    INTEGER = "int64"
    NUMBER = "float64"
    FLAG = "bool"
    TIME = "timestamp"


class Column(NamedTuple):
    name: str
    kind: Kind
    value: Callable[[Record], Any]


@dataclass(frozen=True)
class Layout:
    rows: Callable[[Record], Iterable[Record]]
    columns: list[Column]
    with_data: bool = False


def _keys(kind: Kind, *names: str) -> list[Column]:
    return [Column(name, kind, itemgetter(name)) for name in names]


def _at(name: str, kind: Kind, *path: str) -> Column:
    def value(row: Any) -> Any:
        for key in path:
            row = row.get(key) if row else None
        return row

    return Column(name, kind, value)


def _schemes(task: TaskSettings) -> tuple[Scheme, ...]:
    return (*task.annotation_schemes, *task.retired_schemes)


def _kind(scheme: Scheme) -> Kind:
    return Kind.INTEGER if scheme.ordinal else Kind.TEXT


def _of_current_verdict(scheme: Scheme, key: str) -> Callable[[Record], Any]:
    def value(row: Record) -> Any:
        for verdict in row["verdicts"]:
            if verdict["current"] and not verdict["outdated"] and verdict["scheme"] == scheme.name:
                return verdict[key]
        return None

    return value


def by_item(task: TaskSettings, with_verdicts: bool) -> Layout:
    columns = _keys(Kind.TEXT, "id", "title")
    columns += [_at(f"gold.{each.name}", _kind(each), "gold", each.name) for each in _schemes(task)]
    if with_verdicts:
        for scheme in filter(lambda each: each.judgeable, task.annotation_schemes):
            columns += [
                Column(f"verdict.{scheme.name}", _kind(scheme), _of_current_verdict(scheme, "value")),
                Column(f"confidence.{scheme.name}", Kind.NUMBER, _of_current_verdict(scheme, "confidence")),
            ]
        columns += [
            _at("machine_label.value", Kind.TEXT, "machine_label", "value"),
            _at("machine_label.confidence", Kind.NUMBER, "machine_label", "confidence"),
        ]
        columns += [*_keys(Kind.NUMBER, "priority"), *_keys(Kind.TEXT, "rule", "signals")]
    columns += [
        *_keys(Kind.TIME, "arrived_at"),
        _at("audit.member", Kind.FLAG, "audit", "member"),
        _at("audit.draw", Kind.NUMBER, "audit", "draw"),
        _at("audit.share", Kind.NUMBER, "audit", "share"),
        *_keys(Kind.INTEGER, "revision"),
        *_keys(
            Kind.TEXT, "labels", "gold", "adjudicated", "verdicts", "data", "earlier_labels", "earlier_data"
        ),
    ]
    return Layout(lambda record: [record], columns, with_data=True)


def by_label(task: TaskSettings, with_verdicts: bool) -> Layout:
    def rows(record: Record) -> list[Record]:
        return [{"item": record["id"], "title": record["title"], **label} for label in record["labels"]]

    columns = [
        *_keys(Kind.TEXT, "item", "title", "annotator"),
        *(_at(f"answers.{each.name}", _kind(each), "answers", each.name) for each in _schemes(task)),
        *_keys(Kind.TEXT, "note", "lane"),
        *_keys(Kind.FLAG, "blind", "saw_verdict", "saw_answers", "saw_badge", "outdated"),
        *_keys(Kind.NUMBER, "seconds"),
        *_keys(Kind.TIME, "created_at"),
    ]
    return Layout(rows, columns)


def as_potato(task: TaskSettings, with_verdicts: bool) -> Layout:
    """Potato's `annotations` export: a row for each person and item."""
    schemes = {scheme.name: scheme for scheme in _schemes(task)}

    def spans(scheme: Scheme, marks: list[dict[str, Any]]) -> list[dict[str, Any]]:
        home = getattr(scheme, "target_field", "") or task.item_properties.text_key
        return [
            {
                "schema": scheme.name,
                "name": mark["label"],
                "title": mark["label"],
                "start": mark["start"],
                "end": mark["end"],
                "id": f"{scheme.name}_{mark['label']}___{mark['start']}_{mark['end']}",
                "target_field": mark.get("field", home),
            }
            | ({"step": mark["step"]} if "step" in mark else {})
            for mark in marks
        ]

    def rows(record: Record) -> Iterator[Record]:
        for label in record["labels"]:
            if label["lane"] != Lane.ADJUDICATION:
                given = [
                    (schemes[name], value) for name, value in label["answers"].items() if name in schemes
                ]
                yield {
                    "instance_id": record["id"],
                    "user_id": label["annotator"],
                    "labels": {
                        each.name: to_pairs(each, value) for each, value in given if not each.marks_text
                    },
                    "spans": {each.name: spans(each, value) for each, value in given if each.marks_text},
                    "links": {},
                    "outdated": label["outdated"],
                }

    columns = _keys(Kind.TEXT, "instance_id", "user_id")
    for scheme in schemes.values():
        if scheme.marks_text:
            columns.append(_at(f"{scheme.name}._spans", Kind.TEXT, "spans", scheme.name))
        else:
            columns += [
                _at(f"{scheme.name}.{name}", Kind.TEXT, "labels", scheme.name, name)
                for name in pair_names(scheme)
            ]
    return Layout(rows, [*columns, *_keys(Kind.FLAG, "outdated")])


LAYOUTS = {"items": by_item, "labels": by_label, "potato": as_potato}
