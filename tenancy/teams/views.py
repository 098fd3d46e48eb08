"""The pages for people, invitations and API keys."""

from datetime import timedelta
from typing import Any

from allauth.account.forms import SignupForm
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.cache import never_cache

from tenancy.access import Access
from tenancy.errors import NotFound, Refused
from tenancy.keys import KEY_ROLES, issue_key, revoke_key
from tenancy.models import ApiKey, Member, ProjectRole, User
from tenancy.roles import Permission, Role
from tenancy.teams import invitations, membership
from tenancy.views import manager_page, posted_id, project_view

ROLE_HELP = {
    Role.OWNER: "Everything, including other owners",
    Role.MANAGER: "Settings, judges, gold, people and exports",
    Role.ANNOTATOR: "Labels items, and sees nothing else",
    Role.VIEWER: "Reads reports and items, and changes nothing",
    Role.INGEST: "Sends traces, and reads nothing",
}


def _explained(roles: tuple[Role, ...]) -> list[tuple[str, str]]:
    option = '<span>{}<br><span class="as-help">{}</span></span>'
    return [(role, format_html(option, role.label, ROLE_HELP[role])) for role in roles]


class InviteForm(forms.Form):
    email = forms.EmailField(required=False, label="Email (optional)")
    role = forms.ChoiceField(initial=Role.ANNOTATOR, widget=forms.RadioSelect)
    everywhere = forms.BooleanField(required=False, label="In every project of the organisation")
    member: "forms.ModelChoiceField[Member]" = forms.ModelChoiceField(
        None, required=False, label="Carries on the labels of", empty_label="Nobody: a new person"
    )

    def __init__(self, access: Access, data: Any = None) -> None:
        super().__init__(data)
        roles = membership.organisation_roles(access)
        self.fields["role"].choices = _explained(roles or membership.PROJECT_ROLES)  # type: ignore[attr-defined]
        if not roles:
            del self.fields["everywhere"]
        # Taking over a name reaches its labels in every project, so it is for the organisation's managers.
        if roles and (imported := invitations.imported_annotators()).exists():
            self.fields["member"].queryset = imported  # type: ignore[attr-defined]
        else:
            del self.fields["member"]


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def people(request: HttpRequest, access: Access) -> HttpResponse:
    inviting = "invite" in request.POST
    form, sent = InviteForm(access, request.POST if inviting else None), None
    try:
        if inviting and form.is_valid():
            asked = form.cleaned_data
            everywhere = asked.pop("everywhere", False) or asked["role"] == Role.OWNER
            sent, form = (
                invitations.invite(request, access, everywhere=everywhere, **asked),
                InviteForm(access),
            )
        elif request.method == "POST" and not inviting:
            _change(request, access)
            return redirect("home" if request.POST.get("member") == str(access.member.pk) else request.path)
    except Refused as refusal:
        messages.error(request, refusal.message)
    own_roles = dict(ProjectRole.objects.values_list("member_id", "role"))
    context = {
        "form": form,
        "sent": sent,
        "rows": [(each, own_roles.get(each.pk, "")) for each in membership.people(access).order_by("name")],
        "pending": invitations.pending(access).select_related("invited_by").order_by("-pk"),
        "organisation_roles": membership.organisation_roles(access),
        "project_roles": membership.PROJECT_ROLES,
    }
    return manager_page(request, "teams/people.html", context, title="People")


def _change(request: HttpRequest, access: Access) -> None:
    if "withdraw" in request.POST:
        invitations.withdraw(
            access, get_object_or_404(invitations.pending(access), pk=posted_id(request, "withdraw"))
        )
        return
    member = get_object_or_404(membership.people(access), pk=posted_id(request, "member"))
    if "remove" in request.POST:
        membership.remove_member(access, member)
        messages.success(request, f"{member.name} no longer has access. Their labels stay.")
        return
    if "organisation_role" in request.POST:
        membership.set_organisation_role(access, member, request.POST["organisation_role"])
    else:
        membership.set_project_role(access, member, request.POST.get("project_role", ""))
    messages.success(request, f"Changed the role of {member.name}.")


class KeyForm(forms.Form):
    name = forms.CharField(max_length=200, label="What it is for")
    role = forms.ChoiceField(choices=_explained(KEY_ROLES), initial=Role.INGEST, widget=forms.RadioSelect)
    days = forms.TypedChoiceField(
        label="Expires", coerce=int, choices=[(0, "Never"), *((n, f"In {n} days") for n in (7, 30, 90, 365))]
    )


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def keys(request: HttpRequest, access: Access) -> HttpResponse:
    if "revoke" in request.POST:
        revoke_key(get_object_or_404(ApiKey.objects, pk=posted_id(request, "revoke")), actor=access.member)
        return redirect(request.path)
    form, token = KeyForm(request.POST or None), ""
    if form.is_valid():
        days = form.cleaned_data.pop("days")
        expiry = timezone.now() + timedelta(days=days) if days else None
        token, form = issue_key(access, expires_at=expiry, **form.cleaned_data)[1], KeyForm()
    listed = ApiKey.objects.select_related("member").order_by("-revoked_at", "-pk")
    return manager_page(
        request, "teams/keys.html", {"form": form, "token": token, "keys": listed}, title="API keys"
    )


@never_cache
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    found = invitations.find_invitation(token)
    if found is None:
        # Single sign-on comes back here, and making an account has spent the invitation on the way.
        if request.session.pop(invitations.ACCEPTED, None) == token:
            return redirect("home")
        raise NotFound(invitations.SPENT)
    if isinstance(request.user, User) and request.method == "POST":
        invitations.accept(request, found, request.user)
        return redirect("home")
    request.session[invitations.IN_SESSION] = token
    form = SignupForm(initial={"email": found.email})
    return render(request, "teams/invitation.html", {"invitation": found, "form": form})
