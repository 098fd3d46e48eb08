"""People, keys and the activity log over REST. A key reaches only its own project."""

from datetime import datetime
from typing import Any, Literal

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from pydantic import AwareDatetime, BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from tenancy.api import PAGING, Body, Page, ProjectAPIView
from tenancy.keys import issue_key, revoke_key
from tenancy.models import Activity, ApiKey, Invitation, Member, ProjectRole
from tenancy.roles import Permission
from tenancy.teams import invitations, membership

MANAGE = Permission.MANAGE
PersonRole = Literal["manager", "annotator", "viewer"]


class TeamMember(BaseModel):
    id: int
    name: str
    organisation_role: str | None
    project_role: str | None


def _members(members: list[Member]) -> list[TeamMember]:
    own = dict(ProjectRole.objects.filter(member__in=members).values_list("member_id", "role"))
    return [
        TeamMember(
            id=each.pk, name=each.name, organisation_role=each.role or None, project_role=own.get(each.pk)
        )
        for each in members
    ]


class Members(ProjectAPIView):
    permissions = {"GET": MANAGE}

    @extend_schema(operation_id="members_list", parameters=PAGING, responses=Page[TeamMember])
    def get(self, request: Request) -> Response:
        """The people who can open the project."""
        return self.page(membership.people(self.access), _members)


class RoleBody(Body):
    project_role: PersonRole | None = Field(
        description="Null leaves them their role in the organisation, if any."
    )


class MemberRole(ProjectAPIView):
    permissions = {"PUT": MANAGE}

    @extend_schema(request=RoleBody, responses=TeamMember)
    def put(self, request: Request, member: int) -> Response:
        """Set or end someone's role in this project."""
        found = get_object_or_404(membership.people(self.access), pk=member)
        membership.set_project_role(self.access, found, self.body(RoleBody).project_role or "")
        return Response(_members([found])[0])


class InvitationBody(Body):
    role: PersonRole
    email: str = Field("", max_length=254)


class PendingInvitation(BaseModel):
    id: int
    email: str
    role: str
    expires_at: datetime


class NewInvitation(PendingInvitation):
    link: str
    emailed: bool


def _invitation(invitation: Invitation) -> dict[str, Any]:
    return {name: getattr(invitation, name) for name in PendingInvitation.model_fields}


class Invitations(ProjectAPIView):
    permissions = {"GET": MANAGE, "POST": MANAGE}

    @extend_schema(operation_id="invitations_list", parameters=PAGING, responses=Page[PendingInvitation])
    def get(self, request: Request) -> Response:
        """Invitations that have yet to be used."""
        return self.page(invitations.pending(self.access), lambda found: list(map(_invitation, found)))

    @extend_schema(request=InvitationBody, responses={201: NewInvitation})
    def post(self, request: Request) -> Response:
        """Invite someone to this project. The link is shown only here."""
        body = self.body(InvitationBody)
        sent = invitations.invite(
            request._request, self.access, body.role, everywhere=False, email=body.email
        )
        return Response(
            _invitation(sent.invitation) | {"link": sent.link, "emailed": sent.emailed}, status=201
        )


class InvitationDetail(ProjectAPIView):
    permissions = {"DELETE": MANAGE}

    @extend_schema(responses={204: None})
    def delete(self, request: Request, invitation: int) -> Response:
        """Withdraw an invitation."""
        invitations.withdraw(self.access, get_object_or_404(invitations.pending(self.access), pk=invitation))
        return Response(status=204)


class KeyBody(Body):
    role: Literal[PersonRole, "ingest"]
    name: str = Field("", max_length=200)
    expires_at: AwareDatetime | None = None


class ListedKey(BaseModel):
    id: int
    name: str
    role: str
    prefix: str
    state: str
    created_at: datetime
    expires_at: datetime | None


class NewKey(ListedKey):
    key: str


def _key(key: ApiKey) -> dict[str, Any]:
    return {name: getattr(key, name) for name in ListedKey.model_fields}


class Keys(ProjectAPIView):
    permissions = {"GET": MANAGE, "POST": MANAGE}

    @extend_schema(operation_id="keys_list", parameters=PAGING, responses=Page[ListedKey])
    def get(self, request: Request) -> Response:
        """The project's API keys, without their secret text."""
        return self.page(ApiKey.objects.all(), lambda found: list(map(_key, found)))

    @extend_schema(request=KeyBody, responses={201: NewKey})
    def post(self, request: Request) -> Response:
        """Make a key. It is shown only here."""
        key, token = issue_key(self.access, **dict(self.body(KeyBody)))
        return Response(_key(key) | {"key": token}, status=201)


class KeyDetail(ProjectAPIView):
    permissions = {"DELETE": MANAGE}

    @extend_schema(responses={204: None})
    def delete(self, request: Request, key: int) -> Response:
        """Revoke a key."""
        revoke_key(get_object_or_404(ApiKey.objects, pk=key), actor=self.access.member)
        return Response(status=204)


class ActivityLine(BaseModel):
    id: int
    actor: str = Field(description="Empty for the operator's commands and for Assay itself.")
    action: str
    summary: str
    created_at: datetime


class ActivityList(ProjectAPIView):
    permissions = {"GET": MANAGE}

    @extend_schema(operation_id="activity_list", parameters=PAGING, responses=Page[ActivityLine])
    def get(self, request: Request) -> Response:
        """Who changed what in this project, newest first."""

        def describe(lines: list[Activity]) -> list[dict[str, Any]]:
            return [{name: getattr(line, name) for name in ActivityLine.model_fields} for line in lines]

        return self.page(Activity.objects.filter(project=self.access.project), describe, newest_first=True)
