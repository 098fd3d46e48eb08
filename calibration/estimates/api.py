from collections.abc import Mapping
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from calibration.estimates.check import CheckResult, ThresholdCheck, check_threshold
from calibration.estimates.figures import estimated_schemes
from calibration.estimates.shapes import EstimatesQuery, SchemeEstimates
from calibration.estimates.snapshots import recent_estimates
from tenancy.api import ProjectAPIView
from tenancy.blocks import M, parse
from tenancy.roles import Permission
from tenancy.text import clean_text


class EstimatesReply(RootModel[dict[str, SchemeEstimates]]):
    pass


def read_query(model: type[M], params: Mapping[str, Any]) -> M:
    given = {key: clean_text(str(value)).strip() for key, value in params.items() if value is not None}
    return parse(model, {key: value for key, value in given.items() if value})


def _parameters(model: type[BaseModel]) -> list[OpenApiParameter]:
    return [
        OpenApiParameter(name, schema, description=schema.get("description", ""))
        for name, field in model.model_json_schema()["properties"].items()
        for schema in [{**field.get("anyOf", [field])[0], "description": field.get("description", "")}]
    ]


class Estimates(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        summary="Production figures", parameters=_parameters(EstimatesQuery), responses=EstimatesReply
    )
    def get(self, request: Request) -> Response:
        """Per scheme: each label's rate in all traffic, and the judge's kappa and accuracy."""
        project, query = self.access.project, read_query(EstimatesQuery, request.GET)
        figures = {each.name: recent_estimates(project, each, query) for each in estimated_schemes(project)}
        return Response(EstimatesReply(figures).model_dump(mode="json"))


class Check(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(
        summary="Check a figure against a threshold",
        parameters=_parameters(ThresholdCheck),
        responses={200: CheckResult, 412: CheckResult},
    )
    def get(self, request: Request) -> Response:
        """Answers 412 unless the threshold is shown to be met, so that `curl --fail` exits non-zero."""
        result = check_threshold(self.access.project, read_query(ThresholdCheck, request.GET))
        return Response(result.model_dump(mode="json"), status=200 if result.passed else 412)
