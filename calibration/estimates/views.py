"""The page of production figures, and what they add to other pages."""

from collections.abc import Sequence
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.models import Exposure, Item
from annotation.resends import changed_since_labelled
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from calibration.estimates.api import read_query
from calibration.estimates.check import scheme_to_estimate
from calibration.estimates.figures import estimated_schemes, labels_of
from calibration.estimates.shapes import EstimatesQuery, NamedSlice, SchemeEstimates
from calibration.estimates.snapshots import estimates_or_job
from calibration.estimates.traffic import fields_to_offer
from jobs.models import Job
from judging.alignment.extensions import Production
from judging.models import PromptVersion
from stats.audit import AUDIT_EVERY, MAX_NON_RESPONSE
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.models import Project
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view
from ui.charts import Point, Series
from ui.formats import percent

SCHEMES_ON_THE_OVERVIEW = 2
# On fewer pairs than this, an interval says too little to lead a report with.
PAIRS_TO_LEAD = 10
# A week with fewer is in the table only: on a line it would look like a trend.
LABELS_TO_CHART = 5
MANY_SEEN = 20


@project_view(Permission.READ)
def estimates_page(request: HttpRequest, access: Access) -> HttpResponse:
    project, schemes = access.project, estimated_schemes(access.project)
    context: dict[str, Any] = {"schemes": schemes, "fields": fields_to_offer(), "asked": request.GET}
    seen = Exposure.objects.filter(member=access.member, item__audit_member=True, item__has_blind_label=False)
    context["cannot_audit"] = access.reviews and seen[MANY_SEEN:].exists()
    status = 200
    if schemes:
        scheme = scheme_to_estimate(project, request.GET.get("scheme") or schemes[0].name)
        try:
            query = read_query(
                EstimatesQuery, {key: request.GET.get(key) for key in EstimatesQuery.model_fields}
            )
            context |= _report(access, scheme, query, request.GET.get("label", ""))
            check = urlencode({"scheme": scheme.name, "label": context["label"], "at_least": 0.9, "days": 7})
            url = request.build_absolute_uri(f"{project.url('api-estimates-check')}?{check}")
            context["ci_command"] = f"curl --fail-with-body -H \"X-API-Key: $ASSAY_KEY\" '{url}'"
        except Refused as refusal:
            context, status = context | {"scheme": scheme, "mistake": str(refusal)}, 400
    return manager_page(request, "estimates/page.html", context, title="Production figures", status=status)


def overview_panel(access: Access) -> SafeString | None:
    schemes = estimated_schemes(access.project)[:SCHEMES_ON_THE_OVERVIEW]
    if not schemes or not Item.objects.exists():
        return None
    reports = [_report(access, scheme, EstimatesQuery(), "") for scheme in schemes]
    context = {"access": access, "project": access.project, "reports": reports, "several": len(schemes) > 1}
    return render_to_string("estimates/overview.html", context)


def production_agreement(project: Project, version: PromptVersion) -> Production | None:
    """For the alignment report to lead with."""
    scheme = next((each for each in estimated_schemes(project) if each.name == version.scheme), None)
    if scheme is None:
        return None
    found = estimates_or_job(project, scheme, EstimatesQuery())
    if isinstance(found, Job) or not found.judge or found.judge.version != version.public_id:
        return None
    if 0 < found.accuracy.n < PAIRS_TO_LEAD:
        return None
    return Production(found.kappa, found.accuracy, _page_url(project, scheme))


def _page_url(project: Project, scheme: Scheme) -> str:
    return f"{project.url('estimates')}?{urlencode({'scheme': scheme.name})}"


def _report(access: Access, scheme: Scheme, query: EstimatesQuery, label: str) -> dict[str, Any]:
    project = access.project
    labels = [str(each) for each in labels_of(scheme)]
    label = label if label in labels else labels[0]
    found = estimates_or_job(project, scheme, query)
    report = {
        "scheme": scheme,
        "query": query,
        "labels": labels,
        "label": label,
        "url": _page_url(project, scheme),
        "audit_is_on": TaskSettings.of(project).audit.share > 0,
        "audit_every": AUDIT_EVERY,
        "changed": changed_since_labelled(scheme.name).filter(audit_member=True).count(),
    }
    if isinstance(found, Job):
        return report | {"job": found}
    weeks = [(_week_name(week), week) for week in found.by_week]
    charted = [(title, week) for title, week in weeks if week.n_audit >= LABELS_TO_CHART]
    groups = [("(none)" if group.name is None else group.name, group) for group in found.by_field]
    return report | {
        "figures": found,
        "rate": found.rates[label],
        "raw_rate": found.raw_rates[label],
        "reviewed_rate": found.reviewed_rates[label],
        "non_response_is_high": found.non_response.share > MAX_NON_RESPONSE,
        "label_rows": [
            (each, found.rates[each], found.raw_rates[each], found.reviewed_rates[each]) for each in labels
        ],
        "label_bars": [_rate_point(each, found, each) for each in labels],
        "weekly_rate": _weekly_rate(charted, label),
        "weekly_judge": [
            Series(name, [Point.of(title, getattr(week, name.lower())) for title, week in charted])
            for name in ("Accuracy", "Kappa")
        ],
        "weeks": [_row(title, week, label, _week_filter(week)) for title, week in reversed(weeks)],
        "group_bars": [_rate_point(title, group, label) for title, group in groups],
        "group_kappas": [Point.of(title, group.kappa) for title, group in groups],
        "groups": [
            _row(title, group, label, {} if group.name is None else {"signal": f"{query.by}={group.name}"})
            for title, group in groups
        ],
    }


def _rate_point(title: str, figures: NamedSlice | SchemeEstimates, label: str) -> Point:
    raw = figures.raw_rates[label]
    return Point.of(title, figures.rates[label], note="" if raw is None else f"judge {percent(raw)}")


def _weekly_rate(weeks: Sequence[tuple[str, NamedSlice]], label: str) -> list[Series]:
    corrected = [
        Point.of(title, week.rates[label], note=f"{week.n_audit:,} audit labels") for title, week in weeks
    ]
    raw = [Point(title, week.raw_rates[label]) for title, week in weeks]
    judged = any(point.value is not None for point in raw)
    return [Series("Corrected", corrected), *([Series("Judge, uncorrected", raw)] if judged else [])]


def _week_name(week: NamedSlice) -> str:
    start = date.fromisoformat(week.name or "")
    return f"{start.day} {start:%b}"


def _week_filter(week: NamedSlice) -> dict[str, str]:
    start = date.fromisoformat(week.name or "")
    return {"since": start.isoformat(), "until": date.fromordinal(start.toordinal() + 6).isoformat()}


def _row(title: str, figures: NamedSlice, label: str, filters: dict[str, str]) -> dict[str, Any]:
    return {
        "title": title,
        "figures": figures,
        "rate": figures.rates[label],
        "raw_rate": figures.raw_rates[label],
        "filters": urlencode(filters),
    }
