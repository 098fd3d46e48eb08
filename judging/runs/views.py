from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from jobs.models import UNFINISHED, Job, Status
from judging.connections import NoModel
from judging.engine.budget import spent
from judging.engine.prices import Price
from judging.models import Waiting
from judging.runs import arrivals, start
from judging.runs.requests import MAX_ITEMS, RunRequest, preview, request_run, set_arrivals, set_budget
from judging.runs.start import Over
from judging.runs.summary import report_of
from judging.settings import MAX_SAMPLES, Arrivals, Budget, JudgeSettings
from tenancy.access import Access
from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view

RUNS_PER_PAGE = 20


def _percentage(label: str) -> forms.FloatField:
    widget = forms.NumberInput({"placeholder": "100", "step": "any"})
    return forms.FloatField(label=label, required=False, min_value=0.001, max_value=100, widget=widget)


def _number(placeholder: str) -> forms.NumberInput:
    return forms.NumberInput({"placeholder": placeholder})


class RunForm(forms.Form):
    over = forms.ChoiceField(
        label="Items",
        initial=Over.LABELLED.value,
        widget=forms.RadioSelect,
        choices=[
            (Over.LABELLED.value, "Labelled items, to measure the judge against people"),
            (Over.BACKLOG.value, "The backlog, so that triage rules can use the verdicts"),
        ],
    )
    max_items = forms.IntegerField(
        label="At most", required=False, min_value=1, max_value=MAX_ITEMS, widget=_number("All")
    )
    share = _percentage("Share, %")
    k = forms.IntegerField(label="Samples of each", required=False, min_value=1, max_value=MAX_SAMPLES)

    def asked(self) -> RunRequest:
        return RunRequest(**self.cleaned_data | {"share": (self.cleaned_data["share"] or 100) / 100})

    def save(self, access: Access) -> str:
        request_run(access.project, self.asked(), actor=access.member)
        return ""


class BudgetForm(forms.Form):
    cap_usd = forms.FloatField(label="Cap, $", required=False, min_value=0, widget=_number("None"))
    cap_calls = forms.IntegerField(label="Cap, calls", required=False, min_value=0, widget=_number("None"))
    input_price = forms.FloatField(label="Input, $ per million", required=False, min_value=0)
    output_price = forms.FloatField(label="Output, $ per million", required=False, min_value=0)

    def save(self, access: Access) -> str:
        settings, given = JudgeSettings.of(access.project), self.cleaned_data
        prices: dict[str, Any] = dict(settings.ai_budget.prices)
        rates = (given["input_price"], given["output_price"])
        if rates.count(None) == 1:
            raise Refused("Give both prices, or neither.")
        if settings.model:
            prices.pop(settings.model.model, None)
            prices |= {} if None in rates else {settings.model.model: rates}
        budget = {"cap_usd": given["cap_usd"], "cap_calls": given["cap_calls"], "prices": prices}
        set_budget(access.project, parse(Budget, budget, what="The budget"), actor=access.member)
        return "The budget is saved."


class ArrivalsForm(forms.Form):
    enabled = forms.BooleanField(label="Judge items as they arrive", required=False)
    share = _percentage("Share of them, %")

    def save(self, access: Access) -> str:
        wanted = Arrivals(
            enabled=self.cleaned_data["enabled"], share=(self.cleaned_data["share"] or 100) / 100
        )
        set_arrivals(access.project, wanted, actor=access.member)
        return "New items will be judged." if wanted.enabled else "New items will not be judged."


def _forms(request: HttpRequest, settings: JudgeSettings) -> dict[str, RunForm | BudgetForm | ArrivalsForm]:
    budget, alignment = settings.ai_budget, settings.judge_alignment
    rates = budget.prices.get(settings.model.model if settings.model else "", (None, None))
    initial: dict[str, tuple[Any, dict[str, Any]]] = {
        "run": (RunForm, {"k": alignment.k_samples}),
        "budget": (BudgetForm, {**budget.model_dump(), "input_price": rates[0], "output_price": rates[1]}),
        "arrivals": (
            ArrivalsForm,
            {**dict(alignment.arrivals), "share": f"{100 * alignment.arrivals.share:g}"},
        ),
    }
    return {
        name: kind(request.POST if name in request.POST else None, initial=values, auto_id=f"{name}_%s")
        for name, (kind, values) in initial.items()
    }


@project_view(Permission.READ, post=Permission.MANAGE)
def runs(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    settings = JudgeSettings.of(project)
    offered = _forms(request, settings)
    for form in offered.values():
        if form.is_valid():
            try:
                if said := form.save(access):
                    messages.success(request, said)
                return redirect(project.url("judge-runs"))
            except NoModel:
                return redirect(project.url("judge-connection"))
            except Refused as refusal:
                form.add_error(None, str(refusal))

    jobs = Job.objects.select_related("project__organisation", "started_by").order_by("-pk")
    over = jobs.filter(kind=start.KIND).exclude(status__in=UNFINISHED)
    page = Paginator(over, RUNS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "forms": offered,
        "model": settings.model,
        "price": settings.model and Price.of(settings.model, settings.ai_budget.prices),
        "budget": settings.ai_budget,
        "spent": spent(project),
        "waiting": Waiting.objects.count(),
        "active": jobs.filter(kind__in=(start.KIND, arrivals.KIND), status__in=UNFINISHED),
        "page": page,
        "history": [(job, report_of(job)) for job in page],
    }
    return manager_page(
        request, "judging/runs.html", context, title="Runs", status=422 if request.POST else 200
    )


@project_view(Permission.MANAGE)
def estimate(request: HttpRequest, access: Access) -> HttpResponse:
    """Loaded after its page, as counting a large backlog takes a moment."""
    form, context = RunForm(request.GET), {}
    if form.is_valid():
        context = dict(zip(("estimate", "refusal"), preview(access.project, form.asked()), strict=True))
    return render(request, "judging/estimate.html", {"form": form, **context})


@project_view(Permission.READ)
def progress(request: HttpRequest, access: Access, job: int) -> HttpResponse:
    """A run's card, which polls itself and reloads its page when the run stops."""
    found = get_object_or_404(Job.objects, pk=job)
    found.project = access.project
    response = render(request, "judging/run.html", {"job": found, "access": access})
    if found.status != Status.RUNNING:
        # Arrivals end every few seconds, and must not reload a form that someone is filling in.
        quiet = found.kind == arrivals.KIND and found.is_finished
        response["HX-Reswap" if quiet else "HX-Refresh"] = "delete" if quiet else "true"
    return response
