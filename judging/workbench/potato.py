"""Potato's two routes that improve and probe a judge. Each waits a while for its runs, then answers 202."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from django.db import transaction
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.blindness import expose
from annotation.models import Exposure
from jobs.models import Job, Status
from jobs.progress import PATIENCE_SECONDS, await_job, progress_of
from judging.alignment.position import position_bias
from judging.alignment.replies import CardPosition, position_reply, rounded
from judging.alignment.report import build_report, reported_scheme, reported_schemes
from judging.engine.estimate import Estimate
from judging.workbench.api import MOST_ITEMS
from judging.workbench.comparison import Conclusion
from judging.workbench.examples import MOST_EXAMPLES
from judging.workbench.models import Method, Proposal
from judging.workbench.probe import MOST_PROBED_ITEMS, PROBED_ITEMS, start_probe
from judging.workbench.proposals import EXAMPLES, NothingToLearn, propose
from judging.workbench.replies import score_of
from tenancy.api import Body, ProjectAPIView
from tenancy.roles import Permission


class Awaited(BaseModel):
    # Set while a run is unfinished, or when it stopped short; `message` then says why.
    progress_url: str | None = None
    message: str | None = None


def _wait_for(jobs: Sequence[Job]) -> tuple[dict[str, Any], int]:
    """The fields of `Awaited`, and the reply's status."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    for job in jobs:
        await_job(job, deadline - time.monotonic())
    for job in jobs:
        if job.status != Status.DONE:
            return {"progress_url": progress_of(job).progress_url, "message": job.message or None}, 202
    return {}, 200


class AutocalibrateRequest(Body):
    max_corrections: int = Field(EXAMPLES, ge=1, le=MOST_EXAMPLES)
    max_per_schema: int | None = Field(None, ge=0, le=MOST_ITEMS, description="0 means all.")


class Autocalibrated(BaseModel):
    status: Literal["calibrated", "skipped", "running"]
    base_kappa: float | None = None
    n_corrections: int = 0
    reason: str | None = None
    base_version: str | None = None
    new_version: str | None = None
    new_kappa: float | None = None
    delta: float | None = None
    # Any rise in kappa. `conclusion` says whether it is more than luck.
    improved: bool = False
    judged: int = 0
    conclusion: Conclusion | None = None
    p_value: float | None = None
    proposal: int | None = None


class AutocalibrateReply(Awaited):
    total: int
    improved_count: int
    schemas: dict[str, Autocalibrated]


class Autocalibrate(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(
        summary="Turn the judge's mistakes into examples",
        request=AutocalibrateRequest,
        responses={200: AutocalibrateReply, 202: AutocalibrateReply},
    )
    def post(self, request: Request) -> Response:
        """Both kappas are over the same items, without the examples. The new version is only offered."""
        body, access = self.body(AutocalibrateRequest), self.access
        results, started = {}, {}
        with transaction.atomic():
            for scheme in reported_schemes(access.project):
                try:
                    started[scheme.name] = propose(
                        access,
                        scheme.name,
                        Method.AUTOCALIBRATE,
                        examples=body.max_corrections,
                        max_items=body.max_per_schema or None,
                    )
                except NothingToLearn as reason:
                    kappa = build_report(access.project, scheme.name).tally.overall.kappa.value
                    results[scheme.name] = Autocalibrated(
                        status="skipped", reason=str(reason), base_kappa=rounded(kappa)
                    )
        waiting, status = _wait_for([each.job for each in started.values() if each.job])
        results |= {name: self._result(proposal) for name, proposal in started.items()}
        improved = sum(result.improved for result in results.values())
        return Response(
            AutocalibrateReply(total=len(results), improved_count=improved, schemas=results, **waiting),
            status,
        )

    def _result(self, proposal: Proposal) -> Autocalibrated:
        assert proposal.version
        result = Autocalibrated(
            status="running",
            base_version=proposal.base.public_id,
            new_version=proposal.version.public_id,
            n_corrections=len({*proposal.version.learned_from} - {*proposal.base.learned_from}),
            proposal=proposal.pk,
        )
        if (score := score_of(self.access, proposal)) is None:
            return result
        scored = {
            "status": "calibrated",
            "base_kappa": rounded(score.agreement_before.kappa.value),
            "new_kappa": rounded(score.agreement_after.kappa.value),
            "delta": rounded(score.kappa_change),
            "improved": (score.kappa_change or 0) > 0,
            "judged": score.test.n,
            "conclusion": score.test.conclusion,
            "p_value": score.test.p_value,
        }
        return result.model_copy(update=scored)


class PositionBiasRequest(Body):
    schema_: str | None = Field(None, alias="schema")
    max_items: int = Field(PROBED_ITEMS, ge=1, le=MOST_PROBED_ITEMS)


class ProbedItem(BaseModel):
    instance_id: str
    forward_label: Any
    reversed_label: Any
    flipped: bool


class ProbedScheme(CardPosition):
    prompt_version: str
    # Without audit members.
    results: list[ProbedItem]


class PositionBiasReply(Awaited):
    n_items_sampled: int
    estimated_cost: Estimate
    schemas: dict[str, ProbedScheme]


class PositionBias(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(
        summary="Judge items with the labels in both orders",
        request=PositionBiasRequest,
        responses={200: PositionBiasReply, 202: PositionBiasReply},
    )
    def post(self, request: Request) -> Response:
        body, project = self.body(PositionBiasRequest), self.access.project
        first = reported_scheme(project, body.schema_ or "")
        schemes = [first] if body.schema_ else reported_schemes(project)
        probe = start_probe(self.access, [scheme.name for scheme in schemes], body.max_items)
        waiting, status = _wait_for([probe.job])
        probed = {}
        for scheme, version in zip(schemes, probe.versions, strict=True):
            if bias := position_bias(version, scheme, among=probe.items):
                listed = [each for each in bias.results if not each.audit_member]
                expose(self.access, [each.item_id for each in listed], Exposure.Kind.VERDICT)
                probed[scheme.name] = ProbedScheme(
                    **dict(position_reply(bias)),
                    prompt_version=version.public_id,
                    results=[
                        ProbedItem(
                            instance_id=each.external_id,
                            forward_label=each.forward,
                            reversed_label=each.backward,
                            flipped=each.flipped,
                        )
                        for each in listed
                    ],
                )
        reply = PositionBiasReply(
            n_items_sampled=len(probe.items), estimated_cost=probe.estimate, schemas=probed, **waiting
        )
        return Response(reply, status)
