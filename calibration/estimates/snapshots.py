"""Figures are worked out on request in a small project, and in the background in a large one."""

import hashlib
from datetime import timedelta

from django.utils import timezone

from annotation.models import Item
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from calibration.estimates.figures import MANY_LABELS, labels_of, work_out
from calibration.estimates.models import EstimateSnapshot
from calibration.estimates.shapes import EstimatesQuery, SchemeEstimates
from jobs.models import Job
from jobs.runner import Outcome, finish, start_job
from judging.models import PromptVersion
from judging.versions import current_version
from tenancy.models import Project

KIND = "estimates"
MAX_ITEMS_ON_REQUEST = 10_000
REFRESH_AFTER = timedelta(minutes=1)
TOO_OLD_FOR_THE_API = timedelta(minutes=10)
KEPT_FOR = timedelta(days=30)


def estimates_or_job(project: Project, scheme: Scheme, query: EstimatesQuery) -> SchemeEstimates | Job:
    """At once: the figures, perhaps of a while ago, or else the job that is working them out."""
    version = current_version(project, scheme.name)
    if len(labels_of(scheme)) <= MANY_LABELS and not _is_large():
        return work_out(scheme, version, query)
    key = _key(scheme, version, query)
    snapshot = EstimateSnapshot.objects.filter(key=key).first()
    if snapshot is None or timezone.now() - snapshot.computed_at > REFRESH_AFTER:
        job = start_job(
            project, KIND, {"scheme": scheme.name, "query": query.model_dump(mode="json")}, key=key
        )
        if snapshot is None:
            return job
    return SchemeEstimates.model_validate_json(snapshot.figures)


def recent_estimates(project: Project, scheme: Scheme, query: EstimatesQuery) -> SchemeEstimates:
    """The figures of the last few minutes, worked out now if there are none."""
    found = estimates_or_job(project, scheme, query)
    if isinstance(found, Job) or timezone.now() - found.computed_at > TOO_OLD_FOR_THE_API:
        return _refresh(project, scheme, query)
    return found


def step(job: Job) -> Outcome:
    scheme = TaskSettings.of(job.project).scheme(job.params["scheme"])
    query = EstimatesQuery.model_validate(job.params["query"])
    key = _key(scheme, current_version(job.project, scheme.name), query)
    if not EstimateSnapshot.objects.filter(key=key, computed_at__gte=job.created_at).exists():
        _refresh(job.project, scheme, query)
    return finish()


def _refresh(project: Project, scheme: Scheme, query: EstimatesQuery) -> SchemeEstimates:
    version = current_version(project, scheme.name)
    figures = work_out(scheme, version, query)
    stored = {"figures": figures.model_dump_json(), "computed_at": figures.computed_at}
    EstimateSnapshot.objects.update_or_create(
        project=project, key=_key(scheme, version, query), defaults=stored
    )
    EstimateSnapshot.objects.filter(computed_at__lt=timezone.now() - KEPT_FOR).delete()
    return figures


def _is_large() -> bool:
    return Item.objects.all()[MAX_ITEMS_ON_REQUEST:].exists()


def _key(scheme: Scheme, version: PromptVersion | None, query: EstimatesQuery) -> str:
    asked = (scheme.name, labels_of(scheme), version and version.public_id, query.model_dump_json())
    return hashlib.sha256(repr(asked).encode()).hexdigest()
