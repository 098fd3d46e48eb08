"""What a Potato server has left on disk: ingested items, people's labels, and judges' verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, RootModel

from annotation.display import build_view
from annotation.labels import MAX_NOTE_LENGTH, MAX_SECONDS
from annotation.models import Item
from annotation.schemes import Multiselect
from annotation.settings import TaskSettings
from ingestion.decoding import decode_json
from ingestion.door import admit_rows, identified
from ingestion.imports.importer import FileReport
from ingestion.labels import take_labels
from ingestion.projects.load import ProjectFile
from ingestion.projects.potato_answers import REMARKS, as_label, from_pairs, ticked
from ingestion.projects.potato_spans import SpanPlacer
from ingestion.readers.files import opened, read_file
from ingestion.readers.options import ReadOptions
from ingestion.rows import Row, batches, id_of
from ingestion.spans.span import amount, mapping
from ingestion.verdicts import take_verdicts
from tenancy.blocks import M, parse
from tenancy.errors import Refused
from tenancy.models import Project

_LANGFUSE_PREFIX = "langfuse_"
_PAYLOADS_AT_ONCE = 200


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _UserState(_Record):
    user_id: str = ""
    instance_id_to_label_to_value: dict[str, list[tuple[dict[str, Any], Any]]] = {}
    instance_id_to_span_to_value: dict[str, list[tuple[dict[str, Any], Any]]] = {}
    instance_id_to_behavioral_data: dict[str, Any] = {}


class _Prediction(_Record):
    instance_id: str
    schema_name: str
    predicted_label: Any = None
    confidence: Any = None
    reasoning: str | None = None
    model_name: str | None = None


class _Predictions(RootModel[dict[str, dict[str, _Prediction]]]):
    model_config = ConfigDict(defer_build=True)


class PotatoState:
    def __init__(self, file: ProjectFile, project: Project) -> None:
        self.file, self.project = file, project
        self.task = TaskSettings.of(project)
        self.schemes = {scheme.name: scheme for scheme in self.task.annotation_schemes}
        self.output = file.find(file.keys.output_annotation_dir or "annotation_output")
        self.polls_langfuse = bool(_setting(file.config, "trace_ingestion", "sources"))

    def load(self) -> Iterator[tuple[Path, FileReport]]:
        """Import each file that is there, and give what became of it."""
        calibration = self.file.config.get("judge_calibration")
        results = self.file.find(_setting(calibration, "output", "dir") or "judge_calibration_output")
        results /= _setting(calibration, "output", "files", "labels") or "llm_labels.jsonl"
        state_dir = _setting(calibration, "state_dir")
        state = self.file.find(state_dir) if state_dir else self.output / ".judge_calibration"
        state /= "llm_results.json"
        assisted = set(self._assisted(self.output / "judge_alignment" / "comparisons.json"))
        steps = [
            (self.output / "runtime_items.jsonl", self._journal),
            (self.file.find("ingested_traces"), self._copies),
            *(
                (
                    path,
                    lambda path, report: take_labels(
                        self.project, self._labels(path, assisted), report.labels, keep_rest=True
                    ),
                )
                for path in sorted(self.output.glob("*/user_state.json"))
            ),
            (self.output / "judge_alignment" / "predictions.json", self._predictions),
            # The state is written as samples arrive, and the results only when a report is built.
            (state if state.exists() else results, self._samples),
        ]
        for path, step in steps:
            if path.exists():
                step(path, report := FileReport())
                report.log(self.project, None, f"{path.parent.name}/{path.name}")
                yield path, report

    def _id(self, potato_id: Any) -> Any:
        """Assay's poller knows a trace by Langfuse's own id. With Potato's prefix it would come in twice."""
        strip = self.polls_langfuse and isinstance(potato_id, str)
        return potato_id.removeprefix(_LANGFUSE_PREFIX) if strip else potato_id

    def _id_of(self, entry: Mapping[str, Any]) -> str:
        return self._id(id_of(entry, "id"))

    def _journal(self, path: Path, report: FileReport) -> None:
        for batch in batches(_rows(path)):
            named = []
            for name, row in identified(batch, self._id_of, report.items):
                if isinstance(data := row.data.get("data"), dict):
                    named.append((name, Row(row.number, data)))
                else:
                    report.items.reject(row.number, "It has no `data` object.")
            admit_rows(self.project, named, report.items)

    def _copies(self, folder: Path, report: FileReport) -> None:
        """A rejected duplicate overwrites its copy, so only traces that the journal lacks are taken."""
        paths = sorted(folder.glob("*.json"))

        def rows() -> Iterator[Row]:
            for number, path in enumerate(paths, 1):
                with opened(path) as file:
                    yield Row.from_json(number, file.read())

        for batch in batches(rows()):
            for row in batch:
                row.data.setdefault("id", paths[row.number - 1].stem)
            named = dict(identified(batch, self._id_of, report.items))
            known = set(Item.objects.filter(external_id__in=named).values_list("external_id", flat=True))
            report.items.count(unchanged=len(known))
            admit_rows(self.project, [pair for pair in named.items() if pair[0] not in known], report.items)

    def _assisted(self, path: Path) -> Iterator[tuple[str, str]]:
        """Potato records a comparison when someone labels with a verdict on the screen."""
        for row in _rows(path) if path.exists() else ():
            if row.problem:
                raise Refused(f"{path} says which labels were not blind, and cannot be read. {row.problem}")
            yield str(row.data.get("username")), str(row.data.get("instance_id"))

    def _labels(self, path: Path, assisted: set[tuple[str, str]]) -> Iterator[Row]:
        state = _document(path, _UserState)
        user = state.user_id or path.parent.name
        history = path.with_name("annotation_history.jsonl")
        events = (row.data for row in _rows(history)) if history.exists() else ()
        times = {str(event.get("instance_id")): event.get("timestamp") for event in events}
        labels, spans = state.instance_id_to_label_to_value, state.instance_id_to_span_to_value
        used = {str(key.get("schema")) for each in (*labels.values(), *spans.values()) for key, _ in each}
        # Potato stores nothing for a multiselect or span answer that is empty.
        may_be_empty = [
            name
            for name, scheme in self.schemes.items()
            if name in used and (scheme.marks_text or isinstance(scheme, Multiselect))
        ]
        for number, (item, placer) in enumerate(self._with_placers(list(labels | spans), spans), 1):
            answers, note = self._answers(labels.get(item, []))
            marked, repairs = self._spans(spans.get(item, []), placer)
            answers |= marked
            unknown = answers.keys() - self.schemes.keys()
            repairs += [f"Answers to {name!r} were left out: there is no such scheme." for name in unknown]
            answers = {name: value for name, value in answers.items() if name not in unknown}
            spent = mapping(state.instance_id_to_behavioral_data.get(item)).get("total_time_ms")
            if answers or note or unknown:
                label = {
                    "item": self._id(item),
                    "annotator": user,
                    "answers": ({name: [] for name in may_be_empty} | answers) if answers else {},
                    "note": note[:MAX_NOTE_LENGTH],
                    "saw_verdict": (user, item) in assisted,
                    "created_at": times.get(item),
                    "seconds": min(amount(spent) / 1000, MAX_SECONDS) or None,
                }
                if len(note) > MAX_NOTE_LENGTH:
                    repairs.append(f"Free responses were cut to {MAX_NOTE_LENGTH:,} characters.")
                yield Row(number, label, tuple(repairs))

    def _with_placers(
        self, items: list[str], spans: Mapping[str, Any]
    ) -> Iterator[tuple[str, SpanPlacer | None]]:
        for start in range(0, len(items), _PAYLOADS_AT_ONCE):
            part = items[start : start + _PAYLOADS_AT_ONCE]
            marked = Item.objects.filter(external_id__in=[self._id(item) for item in part if spans.get(item)])
            found = dict(marked.values_list("external_id", "content__data"))
            for item in part:
                data = found.get(self._id(item))
                yield item, SpanPlacer(self.file.config, data, build_view(self.task, data)) if data else None

    def _spans(self, spans: list[Any], placer: SpanPlacer | None) -> tuple[dict[str, Any], list[str]]:
        marked: defaultdict[str, list[Any]] = defaultdict(list)
        lost: dict[str, None] = {}
        for span, _ in spans:
            scheme = str(span.get("schema"))
            key = str(span.get("target_field") or self.task.item_properties.text_key)
            others = span.get("additional_parts")
            for part in map(mapping, [span, *(others if isinstance(others, list) else ())]):
                pieces = placer.place(key, part.get("start"), part.get("end")) if placer else []
                marked[scheme] += [piece | {"label": as_label(span.get("name"))} for piece in pieces]
                if placer and not pieces:
                    lost[f"Spans in {key!r} were left out: their place in the stored text is not known."] = (
                        None
                    )
        # With all of its spans lost, an answer must not become "none".
        return {scheme: pieces or None for scheme, pieces in marked.items()}, list(lost)

    def _answers(self, labels: list[Any]) -> tuple[dict[str, Any], str]:
        pairs, remarks = defaultdict(list), []
        for key, value in labels:
            scheme, name = str(key.get("schema")), str(key.get("name"))
            if name not in REMARKS:
                pairs[scheme].append((name, value))
            elif ticked([(name, value)]):
                remarks.append(f"{scheme}: {value}")
        answers = {
            name: from_pairs(self.schemes[name], given) if name in self.schemes else given
            for name, given in pairs.items()
        }
        given_answers = {name: value for name, value in answers.items() if value not in (None, "", [])}
        return given_answers, "\n".join(remarks)

    def _predictions(self, path: Path, report: FileReport) -> None:
        # Potato's current version is the one with the most predictions, and here the first becomes current.
        versions = sorted(_document(path, _Predictions).root.items(), key=lambda pair: -len(pair[1]))
        verdicts = (
            {
                "item": self._id(each.instance_id),
                "judge": f"{each.model_name or 'Potato'} ({version})",
                "scheme": each.schema_name,
                "samples": [as_label(each.predicted_label)],
                "confidence": each.confidence,
                "reasoning": each.reasoning or "",
            }
            for version, predictions in versions
            for each in predictions.values()
        )
        take_verdicts(self.project, (Row(*pair) for pair in enumerate(verdicts, 1)), report.verdicts)

    def _samples(self, path: Path, report: FileReport) -> None:
        def verdict(row: Row) -> Row:
            result = row.data
            row.data = {
                "item": self._id(result.get("instance_id")),
                "judge": result.get("model"),
                "scheme": result.get("schema_name"),
                "samples": as_label(result.get("samples") or [result.get("modal_label")]),
            }
            return row

        # write_study puts a file of the same name here, and a study's samples must not become signals.
        potatos = (row for row in _rows(path) if not (isinstance(row.data, dict) and "study" in row.data))
        take_verdicts(self.project, map(verdict, potatos), report.verdicts)


def _setting(block: Any, *keys: str) -> Any:
    for key in keys:
        block = block.get(key) if isinstance(block, Mapping) else None
    return block if isinstance(block, str | list) else None


def _rows(path: Path) -> Iterator[Row]:
    with opened(path) as source:
        yield from read_file(source, path.name, ReadOptions())


def _document(path: Path, model: type[M]) -> M:
    with opened(path) as source:
        raw = source.read()
    try:
        value = decode_json(raw).value
    except Refused as refusal:
        raise Refused(f"{path} cannot be read. {refusal.message}") from None
    return parse(model, value, what=str(path))
