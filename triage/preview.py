"""What a set of rules would catch, before it is saved."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from annotation.items import read_locked
from annotation.models import Item
from annotation.placement import overlay
from annotation.settings import TaskSettings
from triage.ranking import Scorer
from triage.settings import Triage

MOST_ITEMS = 5000
AT_ONCE = 250
PATIENCE_SECONDS = 3


class RuleCatch(BaseModel):
    rule: str
    matches: int
    wins: int = Field(description="The matches that no rule of higher priority takes.")


class RulePreview(BaseModel):
    items: int = Field(description=f"How many were tried: the newest, and at most {MOST_ITEMS:,}.")
    whole_project: bool
    rules: list[RuleCatch]
    uncaught: int
    fields: list[str] = Field(description="Fields that these items have.")


def preview(triage: Triage, task: TaskSettings) -> RulePreview:
    triage = triage.model_copy(update={"enabled": True})
    rules, scorer = triage.rules_in_force, Scorer(triage, task)
    newest = list(Item.objects.order_by("-pk").values_list("pk", flat=True)[: MOST_ITEMS + 1])
    matches, wins, fields = Counter[int](), Counter[int](), Counter[str]()
    tried, deadline = 0, time.monotonic() + PATIENCE_SECONDS
    for start in range(0, min(len(newest), MOST_ITEMS), AT_ONCE):
        for _, _, signals, payload in read_locked(newest[start : start + AT_ONCE]):
            data = overlay(payload, signals)
            matching = [id(rule) for rule in scorer.rules if rule.matches(data)]
            matches.update(matching)
            wins.update(matching[:1])
            if tried % 20 == 0 or tried < 100:
                fields.update(_paths(data))
            tried += 1
        if time.monotonic() > deadline:
            break
    return RulePreview(
        items=tried,
        whole_project=tried == len(newest),
        rules=[RuleCatch(rule=rule.title, matches=matches[id(rule)], wins=wins[id(rule)]) for rule in rules],
        uncaught=tried - wins.total(),
        fields=sorted(path for path, _ in fields.most_common(100)),
    )


def _paths(data: Mapping[str, Any], depth: int = 3) -> list[str]:
    return [
        path
        for key, value in data.items()
        for path in (
            [f"{key}.{p}" for p in _paths(value, depth - 1)]
            if isinstance(value, dict) and depth > 1
            else [key]
        )
    ]
