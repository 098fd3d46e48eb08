"""What a run would cost, before it starts."""

from collections.abc import Sequence
from importlib import metadata
from random import Random
from statistics import fmean

from django.db.models import Max, Min, QuerySet
from pydantic import BaseModel, Field

from annotation.display import build_view, view_as_text
from annotation.items import payloads
from annotation.models import Item, on_display
from annotation.settings import TaskSettings
from judging.engine.prices import Price
from judging.models import PromptVersion, Spend, Verdict
from judging.prompts import Prompter, count_tokens
from judging.settings import JudgeSettings
from judging.versions import model_of
from tenancy.models import Project
from tenancy.sql import among

MEASURED_ITEMS = 100
MOST_IDS_TRIED = 5000
USUAL_OUTPUT_TOKENS = 150


class Estimate(BaseModel):
    model: str = ""
    n_items: int = Field(0, description="Items that need a call, counted once for each version.")
    cached: int = Field(0, description="Items that have their verdict already.")
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    cost_usd: float | None = Field(0.0, description="Null when a model's price is not known.")
    known_cost_usd: float = Field(0.0, description="Of the models whose price is known.")
    priced: bool = True
    local: bool = False
    unpriced_models: list[str] = Field([], description="Those that are neither priced nor local.")
    as_of: str | None = Field(None, description="Where the prices come from.")
    notes: list[str] = []


def estimate(
    project: Project, versions: Sequence[PromptVersion], items: QuerySet[Item], k: int = 1
) -> Estimate:
    return combine([estimate_one(project, version, items, k) for version in versions])


def estimate_one(project: Project, version: PromptVersion, items: QuerySet[Item], k: int) -> Estimate:
    model, task = model_of(version), TaskSettings.of(project)
    price = Price.of(model, JudgeSettings.of(project).ai_budget.prices)
    count = items.count()
    # Verdicts on an item's earlier content may be of no use.
    changed = version.predictions.exclude(on_display()).values("item")
    drawn = Verdict.objects.filter(version=version, item__in=items, sample__lt=k).exclude(item__in=changed)
    calls = max(0, count * k - drawn.count()) if count else 0
    each_in = each_out = 0
    if calls:
        prompter = Prompter(version, task.scheme(version.scheme))
        measured = payloads(_spread(items, count))
        sizes = [
            count_tokens(prompter(view_as_text(build_view(task, data)).text)) for _, data in measured.values()
        ]
        each_in = round(fmean(min(size, model.context or size) for size in sizes or [0]))
        each_out = min(_usual_output(model.model), model.max_tokens)
    each = price.cost(each_in, each_out)
    known = calls * (each or 0.0)
    return Estimate(
        model=model.model,
        n_items=count,
        calls=calls,
        input_tokens=calls * each_in,
        output_tokens=calls * each_out,
        total_tokens=calls * (each_in + each_out),
        cost_usd=None if calls and each is None else known,
        known_cost_usd=known,
        priced=price.priced,
        local=price.local,
        unpriced_models=[model.model] if calls and not price.priced and not price.local else [],
        as_of=_source(price),
        notes=[f"The price of {model.model} is not known. Give it in ai_budget.prices."] * (each is None),
    )


def _spread(items: QuerySet[Item], count: int) -> list[int]:
    """Some from all over the items, since a file's first rows may be unlike the rest."""
    ids = items.values_list("pk", flat=True)
    if count > MOST_IDS_TRIED:
        ends = Item.objects.aggregate(first=Min("pk", default=0), last=Max("pk", default=0))
        span = range(ends["first"], ends["last"] + 1)
        # Trying random ids spares a large project from being read whole.
        tries = MEASURED_ITEMS * len(span) // count
        tried = Random(0).sample(span, tries) if tries <= MOST_IDS_TRIED else []
        if tried and (found := list(ids.filter(pk__in=among(tried))[: 2 * MEASURED_ITEMS])):
            return found
    return list(ids.filter(audit_draw__lte=MEASURED_ITEMS / count)[:MEASURED_ITEMS]) or list(
        ids[:MEASURED_ITEMS]
    )


def _usual_output(model: str) -> int:
    spend = Spend.objects.filter(model=model, calls__gte=10).first()
    return round(spend.output_tokens / spend.calls) if spend else USUAL_OUTPUT_TOKENS


def _source(price: Price) -> str | None:
    if price.own:
        return "ai_budget.prices"
    return f"genai-prices {metadata.version('genai-prices')}" if price.priced else None


def combine(parts: Sequence[Estimate]) -> Estimate:
    summed = ("n_items", "cached", "calls", "input_tokens", "output_tokens", "total_tokens", "known_cost_usd")
    totals = {name: sum(getattr(part, name) for part in parts) for name in summed}
    return Estimate(
        **totals,
        model=", ".join(dict.fromkeys(part.model for part in parts)),
        cost_usd=None if any(part.cost_usd is None for part in parts) else totals["known_cost_usd"],
        priced=all(part.priced for part in parts),
        local=bool(parts) and all(part.local for part in parts),
        unpriced_models=list(dict.fromkeys(name for part in parts for name in part.unpriced_models)),
        as_of=", ".join(dict.fromkeys(part.as_of for part in parts if part.as_of)) or None,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )
