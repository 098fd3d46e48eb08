"""The part of `scale` that sets features to work in the large project, and then times their pages."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from benchmarks.client import Client, Reply
from benchmarks.harness import Assay, allow_loopback, measure, outcome, report, wait_for_jobs, wait_until
from benchmarks.production_pages import audit_and_judge, in_the_background
from calibration.handoff.models import Certificate
from judging.connections import ModelSettings, connect_model
from tenancy.models import Project
from tenancy.sections import update_config
from tenancy.sql import fetch
from tests.fakes.llm import KEY, FakeModel

TARGET_MS = 300
# Nineteen items in twenty share one priority, and one in a thousand is behind all the others.
SKEWED_RULES = [
    {
        "name": "Most",
        "priority": 50,
        "when": {"all": [{"field": "status", "equals": "ok"}, {"field": "score", "gt": 0.445}]},
    },
    {"name": "Last", "priority": -10, "when": {"field": "score", "lte": 0.445}},
]


def time_loads(name: str, load: Callable[[], Reply], times: int) -> None:
    """The first load counts too. A route that refuses the request is passed over."""
    started = time.perf_counter()
    if load().status != 200:
        return
    first = 1000 * (time.perf_counter() - started)
    timings = measure(load, times, warm_up=0)
    met = max(first, timings.p95) < TARGET_MS
    report(name, f"first {first:,.0f} ms, then {timings}", target=f"{TARGET_MS} ms", met=met)


def time_paths(title: str, client: Client, paths: Iterable[str], times: int) -> None:
    for path in paths:
        time_loads(f"{title} {path or 'overview'}", partial(client.get, path), times)


def time_labels(title: str, rater: Client, times: int) -> None:
    held = rater.post("queue/next/").json()

    def label() -> Reply:
        nonlocal held
        reply = rater.post(f"assignments/{held['assignment']}/submit/", {"answers": outcome(1)})
        held = reply.json()["next"]
        return reply

    time_loads(f"{title} label and next", label, times)


def time_cost_estimates(assay: Assay, project: Project, model: FakeModel, times: int) -> None:
    settings = ModelSettings(endpoint_type="openai", model="judge", base_url=model.url, api_key=KEY)
    connect_model(project, settings, actor=None, by_operator=True)
    browser, api = assay.browser(project), assay.api(project)
    time_paths("Cost:", browser, ["judge/runs/", "workbench/"], times)
    time_paths("Cost: API", api, ["/admin/api/ai-cost"], times)
    for over in ("labelled", "backlog"):
        time_paths("Cost:", browser, [f"judge/runs/estimate/?over={over}&k=1"], times)
        time_loads(f"Cost: API, {over}", partial(api.post, "judge/runs/estimate/", {"over": over}), times)


def time_study(assay: Assay, project: Project, model: FakeModel, times: int) -> None:
    browser, api = assay.browser(project), assay.api(project)
    judge = {"model": "judge", "base_url": model.url, "api_key": KEY}
    created = []

    def create(**size: int) -> Reply:
        reply = api.post("studies/", {"models": [judge], "k_samples": 1, **size})
        created.append(reply.json()["id"])
        return reply

    for title, size in {"every item": {}, "1,000 items": {"max_items": 1000}}.items():
        report(f"Study of {title}: setting it up", measure(partial(create, **size), 2, warm_up=0))
        time_paths(f"Study of {title}:", browser, [f"studies/{created[-1]}/"], times)
    study = f"studies/{created[-1]}/"
    with in_the_background("Study: asking the model"):
        api.post(f"{study}start/")
        time_paths("Study, asking:", browser, [study], 1)
    time_labels("Study:", assay.api(project, "annotator", name="study-rater"), 50)
    time_paths(
        "Study, labelling:", browser, [study, "studies/", f"items/?study={created[-1]}", "/annotate"], times
    )
    with in_the_background("Study: building the report"):
        api.post(f"{study}report/")
    time_paths("Study, done:", browser, [study, f"items/?study_cell={created[-1]}.0.0.0.0"], times)
    time_paths("Study, done: API", api, [study, f"{study}results/", f"{study}report/"], times)


def time_handoff(assay: Assay, project: Project, times: int) -> None:
    browser, api = assay.browser(project), assay.api(project)
    audit_and_judge(project, below=0.02)
    checks = ("label=success&at_least=0.5", "metric=kappa&at_least=0&days=7&where=source=service-3")
    time_paths("Threshold:", api, [f"estimates/check/?{query}" for query in checks], 3)
    with in_the_background("Hand-off: certifying"):
        api.request("PUT", "handoff/", json={})
        wait_until(Certificate.objects.exists, "a certificate")
    with in_the_background("Hand-off: settling the backlog"):
        report("Hand-off: switching on", measure(partial(api.post, "handoff/start/"), 1, warm_up=0))
        time_paths("Hand-off, settling:", browser, ["handoff/"], times)
    fetch("VACUUM ANALYZE")
    pages = [
        "",
        "handoff/",
        "estimates/",
        "triage/",
        "items/?settled=yes&state=unlabelled",
        "items/?settled=no",
    ]
    time_paths("Hand-off:", browser, pages, times)
    time_paths("Hand-off: API", api, ["handoff/", "estimates/"], times)
    time_labels("Hand-off:", assay.api(project, "annotator", name="auditor-2"), 50)


def time_skewed_queue(assay: Assay, project: Project, times: int) -> None:
    browser = assay.browser(project)
    for strategy in ("random", "priority"):
        update_config(
            project, {"triage": {"rules": SKEWED_RULES}, "assignment_strategy": strategy}, actor=None
        )
        wait_for_jobs()
        fetch("VACUUM ANALYZE")
        paths = ["triage/", "triage/?rule=Most", "triage/?rule=Last", "triage/?page=1000", "items/?rule=Last"]
        time_paths(f"Skewed, {strategy}:", browser, paths, times)
        time_labels(f"Skewed, {strategy}:", assay.api(project, "annotator", name=f"skewed-{strategy}"), 50)


def time_features_in_use(assay: Assay, project: Project, times: int) -> None:
    with FakeModel() as model:
        allow_loopback(project, model.port)
        time_cost_estimates(assay, project, model, times)
        time_study(assay, project, model, times)
    time_skewed_queue(assay, project, times)
    update_config(project, {"triage": {}}, actor=None)
    wait_for_jobs()
    time_handoff(assay, project, times)
