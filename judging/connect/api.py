from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.request import Request
from rest_framework.response import Response

from judging.connect.trial import ConnectionTest, try_model
from judging.connections import ModelSettings, NoModel, connect_model, connection_to, forget_key
from judging.settings import JudgeSettings
from tenancy.api import ProjectAPIView
from tenancy.models import Project
from tenancy.roles import Permission


class ModelBody(ModelSettings):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(min_length=1, max_length=200)


class ConnectedModel(BaseModel):
    endpoint_type: str
    model: str
    base_url: str
    has_key: bool
    temperature: float
    max_tokens: int
    timeout: float
    think: bool | None
    concurrency: int
    context_tokens: int | None
    rejected_parameters: list[str] = Field(description="Those that the model refused, which are not sent.")


class ModelReply(BaseModel):
    model: ConnectedModel | None
    warnings: list[str] = []


def _describe(project: Project) -> ConnectedModel | None:
    if (model := JudgeSettings.of(project).model) is None:
        return None
    connection = connection_to(project, model)
    return ConnectedModel(
        **model.model_dump(
            include={"endpoint_type", "model", "temperature", "max_tokens", "timeout", "think"}
        ),
        base_url=model.url,
        has_key=bool(connection.api_key),
        concurrency=connection.concurrency,
        context_tokens=model.context,
        rejected_parameters=connection.rejected,
    )


class JudgeModel(ProjectAPIView):
    permissions = {"GET": Permission.MANAGE, "PUT": Permission.MANAGE}

    @extend_schema(responses=ModelReply)
    def get(self, request: Request) -> Response:
        """The model that the judge uses. Its key is never returned."""
        return Response(ModelReply(model=_describe(self.access.project)))

    @extend_schema(request=ModelBody, responses=ModelReply)
    def put(self, request: Request) -> Response:
        """Connect a model. Without `api_key`, the key that is stored for the same base URL is kept."""
        access = self.access
        warnings = connect_model(
            access.project, self.body(ModelBody), actor=access.member, by_operator=access.member.is_operator
        )
        return Response(ModelReply(model=_describe(access.project), warnings=warnings))


class JudgeModelKey(ProjectAPIView):
    permissions = {"DELETE": Permission.MANAGE}

    @extend_schema(responses={204: None})
    def delete(self, request: Request) -> Response:
        """Remove the key that is stored for the model's base URL."""
        project = self.access.project
        if (model := JudgeSettings.of(project).model) is None:
            raise NoModel(project)
        forget_key(project, model, actor=self.access.member)
        return Response(status=204)


class JudgeModelTest(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=ModelBody, responses=ConnectionTest)
    def post(self, request: Request) -> Response:
        """Make one small call with these settings, without saving them."""
        return Response(try_model(self.access, self.body(ModelBody)))
