from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from calibration.handoff.status import HandoffBody, HandoffReply, status_of
from calibration.handoff.switching import switch_off, switch_on
from tenancy.api import Body, ProjectAPIView
from tenancy.roles import Permission
from tenancy.sections import update_config


class HandoffStopBody(Body):
    keep_settled: bool = Field(False, description="Leave the items that are settled out of the queue.")


class HandoffCall(ProjectAPIView):
    def status(self) -> Response:
        return Response(status_of(self.access.project).model_dump(mode="json"))


class Settings(HandoffCall):
    permissions = {"GET": Permission.READ, "PUT": Permission.MANAGE, "DELETE": Permission.MANAGE}

    @extend_schema(summary="Where the hand-off stands", responses=HandoffReply)
    def get(self, request: Request) -> Response:
        return self.status()

    @extend_schema(summary="Set up the hand-off", request=HandoffBody, responses=HandoffReply)
    def put(self, request: Request) -> Response:
        """The judges are tested in the background. Changing the terms stops a hand-off that is on."""
        settings = self.body(HandoffBody).model_dump(exclude_unset=True)
        update_config(self.access.project, {"handoff": settings}, actor=self.access.member)
        return self.status()

    @extend_schema(summary="Remove the hand-off", responses={200: HandoffReply})
    def delete(self, request: Request) -> Response:
        """Every settled item returns to the queue."""
        update_config(self.access.project, {"handoff": None}, actor=self.access.member)
        return self.status()


class Start(HandoffCall):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="Switch the hand-off on", request=None, responses=HandoffReply)
    def post(self, request: Request) -> Response:
        """Uses the certificate that hands off most. Answers 409 while there is none."""
        switch_on(self.access.project, self.access.member)
        return self.status()


class Stop(HandoffCall):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(summary="Switch the hand-off off", request=HandoffStopBody, responses=HandoffReply)
    def post(self, request: Request) -> Response:
        switch_off(
            self.access.project, self.access.member, keep_settled=self.body(HandoffStopBody).keep_settled
        )
        return self.status()
