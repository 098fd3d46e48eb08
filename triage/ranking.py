"""Scoring an item by the project's rules."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from annotation.extensions import Ranking, Score
from annotation.judgements import UNAIDED
from annotation.placement import overlay
from annotation.settings import TaskSettings
from tenancy.models import Project
from triage.conditions import as_number, reader
from triage.settings import Rule, Triage, TriageSettings

_learned_score, _learned_badge, _doubt = map(reader, ("learned.score", "learned.badge", "handoff.doubt"))


def ranking_of(project: Project) -> Ranking:
    triage = TriageSettings.of(project).triage
    return Ranking(Scorer(triage, TaskSettings.of(project)).score, highest_first=triage.order == "desc")


class Scorer:
    def __init__(self, triage: Triage, task: TaskSettings) -> None:
        self.triage, self.task = triage, task
        # The sort is stable, so the earlier rule wins a tie.
        self.rules = sorted(triage.rules_in_force, key=lambda rule: -rule.priority) if triage.enabled else []
        self.read_signal = reader(triage.signal_field) if triage.enabled and triage.signal_field else None

    @cached_property
    def _telling(self) -> set[str]:
        return self.triage.telling(self.task)

    def winner(self, data: Mapping[str, Any], *, blind: bool = False) -> Rule | None:
        for rule in self.rules:
            if not (blind and rule.title in self._telling) and rule.matches(data):
                return rule
        return None

    def score(self, data: Mapping[str, Any]) -> Score:
        rule = self.winner(data)
        badge = blind_badge = ""
        if rule and self.triage.show_badge:
            if isinstance(unaided := data.get(UNAIDED), dict):
                blind = self.winner(overlay(data, unaided), blind=True)
            else:
                blind = self.winner(data, blind=True) if rule.title in self._telling else rule
            badge, blind_badge = rule.reason, blind.reason if blind else ""
        tie_break = None
        if "learned" in data or "handoff" in data:
            learned = as_number(_learned_score(data))
            tie_break = as_number(_doubt(data)) if learned is None else learned
            if self.triage.show_badge and isinstance(explanation := _learned_badge(data), str):
                badge = " · ".join(filter(None, (badge, explanation[:200])))
        priority = rule.priority if rule else self._without_a_rule(data)
        return Score(priority, rule.title if rule else "", badge, blind_badge, min(max(tie_break or 0, 0), 1))

    def _without_a_rule(self, data: Mapping[str, Any]) -> float | None:
        if self.read_signal is None:
            return self.triage.default_priority if self.triage.enabled else 0
        signal = as_number(self.read_signal(data))
        return 0 - signal if signal is not None and self.triage.invert_signal else signal
