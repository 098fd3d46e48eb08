"""A project's caps on cost and calls, and what has been spent."""

import math
from dataclasses import dataclass, fields

from django.db.models import Sum

from judging.engine.estimate import Estimate
from judging.engine.prices import Price
from judging.models import Spend
from judging.providers.base import CallFailed, Unanswered
from judging.settings import Budget, JudgeSettings
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.sql import fetch
from ui.formats import money


class OverBudget(Refused):
    status = 402
    code = "over_budget"


@dataclass
class Usage:
    calls: int = 0
    unpriced_calls: int = 0
    failed_calls: int = 0
    lost_calls: int = 0
    lost_cost_usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def add_failure(self, error: CallFailed) -> None:
        self.failed_calls += 1
        if isinstance(error, Unanswered):
            self.lost_calls += 1
            self.lost_cost_usd += error.cost_usd

    @property
    def charged(self) -> "Allowance":
        """What counts towards the caps."""
        return Allowance(self.cost_usd + self.lost_cost_usd, self.calls + self.lost_calls)


@dataclass(frozen=True, slots=True)
class Allowance:
    """An amount of dollars and of calls, such as what may still be spent."""

    cost_usd: float = math.inf
    calls: float = math.inf

    def __add__(self, other: "Allowance") -> "Allowance":
        return Allowance(self.cost_usd + other.cost_usd, self.calls + other.calls)

    def __sub__(self, other: "Allowance") -> "Allowance":
        return Allowance(self.cost_usd - other.cost_usd, self.calls - other.calls)

    def least(self, other: "Allowance") -> "Allowance":
        return Allowance(min(self.cost_usd, other.cost_usd), min(self.calls, other.calls))

    def covers(self, cost_usd: float) -> bool:
        # What is free stays so when the money is gone.
        return self.calls >= 1 and (cost_usd == 0 or cost_usd <= self.cost_usd)


_COUNTS = [field.name for field in fields(Usage)]
_ADD = f"""
    INSERT INTO judging_spend AS s (project_id, model, {", ".join(_COUNTS)})
    SELECT id, %s, {", ".join("%s" for _ in _COUNTS)} FROM tenancy_project WHERE id = %s
    ON CONFLICT (project_id, model) DO UPDATE
    SET {", ".join(f"{name} = s.{name} + excluded.{name}" for name in _COUNTS)}
"""


def record(project_id: int, model: str, usage: Usage) -> None:
    if usage != Usage():
        fetch(_ADD, [model, *(getattr(usage, name) for name in _COUNTS), project_id])


def spent(project: Project) -> Usage:
    return Usage(**Spend.objects.filter(project=project).aggregate(**{n: Sum(n, default=0) for n in _COUNTS}))


def remaining(project: Project) -> Allowance:
    budget = JudgeSettings.of(project).ai_budget
    used = (spent(project) if budget.capped else Usage()).charged
    return Allowance(
        math.inf if budget.cap_usd is None else budget.cap_usd - used.cost_usd,
        math.inf if budget.cap_calls is None else budget.cap_calls - used.calls,
    )


def _unenforceable(budget: Budget, model: str) -> str:
    if budget.cap_usd is None or budget.cap_calls is not None:
        return ""
    return (
        f"The price of {model} is not known, so the cap of {money(budget.cap_usd)} cannot be kept. "
        "Give its price in ai_budget.prices, or also set ai_budget.cap_calls."
    )


def price_problem(project: Project, price: Price) -> str:
    """Why a model of unknown price may not be called, if it may not."""
    budget = JudgeSettings.of(project).ai_budget
    return "" if price.priced or price.local else _unenforceable(budget, price.model.model)


def cap_reached(project: Project) -> str:
    budget, used = JudgeSettings.of(project).ai_budget, spent(project).charged
    if budget.cap_calls is not None and used.calls >= budget.cap_calls:
        return f"The cap of {budget.cap_calls:,} calls is reached. Raise ai_budget.cap_calls to go on."
    return (
        f"Another call could pass the cap of {money(budget.cap_usd)}, of which {money(used.cost_usd)} is "
        "spent. Raise ai_budget.cap_usd to go on."
    )


def check_budget(project: Project, estimate: Estimate) -> None:
    """Refuse work that is expected to pass a cap."""
    if not estimate.calls:
        return
    budget, left = JudgeSettings.of(project).ai_budget, remaining(project)
    if estimate.calls > left.calls:
        problem = (
            f"This needs {estimate.calls:,} calls, and {max(0, left.calls):,.0f} are left under the cap of "
            f"{budget.cap_calls:,}. Judge fewer items, or raise ai_budget.cap_calls."
        )
    elif not left.covers(estimate.known_cost_usd):
        problem = (
            f"This would cost about {money(estimate.known_cost_usd)}, and {money(max(0, left.cost_usd))} is "
            f"left under the cap of {money(budget.cap_usd)}. Judge fewer items, or raise ai_budget.cap_usd."
        )
    else:
        problem = _unenforceable(budget, estimate.unpriced_models[0]) if estimate.unpriced_models else ""
    if problem:
        raise OverBudget(
            problem,
            cap_usd=budget.cap_usd,
            spent_usd=spent(project).cost_usd,
            estimate=estimate.model_dump(),
            ran=False,
        )
