"""Creating a project in the browser, from a starter or a pasted project file."""

from itertools import count
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify
from django.views.decorators.cache import never_cache
from django_scopes import scope

from ingestion.projects.apply import apply_project_text
from ingestion.projects.starters import STARTERS
from tenancy.errors import Forbidden, NotLoggedIn, Refused
from tenancy.members import member_for_user
from tenancy.models import Organisation, Project, User
from tenancy.projects import ensure_project
from tenancy.reach import Reach
from tenancy.roles import Role
from tenancy.scopes import project_scope
from tenancy.sections import update_config

PASTED = "pasted"


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=200, widget=forms.TextInput({"autofocus": True}))
    organisation: "forms.ModelChoiceField[Organisation]" = forms.ModelChoiceField(None, empty_label=None)
    new_organisation = forms.CharField(max_length=200, required=False, label="Or a new organisation, named")
    starter = forms.ChoiceField(choices=[(key, key) for key in (*STARTERS, PASTED)], initial="agent")
    text = forms.CharField(required=False, strip=False)

    def __init__(self, reach: Reach, data: Any = None) -> None:
        super().__init__(data)
        organisations = reach.organisations_run()
        self.fields["organisation"].queryset = organisations  # type: ignore[attr-defined]
        if not reach.may_found_organisations:
            del self.fields["new_organisation"]
        elif not organisations.exists():
            del self.fields["organisation"]
            self.fields["new_organisation"].required, self.fields["new_organisation"].label = (
                True,
                "Organisation",
            )


def _free_slug(name: str, fallback: str, rows: Any) -> str:
    base = slugify(name)[:40].strip("-") or fallback
    taken = set(rows.filter(slug__startswith=base).values_list("slug", flat=True))
    return next(slug for n in count(1) if (slug := base if n == 1 else f"{base}-{n}") not in taken)


@transaction.atomic
def create_project(
    user: User, organisation: Organisation | str, name: str, text: str
) -> tuple[Project, list[str]]:
    """The project and its warnings. A name in place of an organisation founds one, which the user owns."""
    if founding := isinstance(organisation, str):
        slug = _free_slug(organisation, "team", Organisation.objects)
        organisation = Organisation.objects.create(slug=slug, name=organisation)
    assert isinstance(organisation, Organisation)
    actor = member_for_user(organisation, user)
    with scope(organisation=organisation.pk):
        if founding:
            actor.role = Role.OWNER
            actor.save(update_fields=["role"])
        # Two people who choose one name at once must get two projects.
        Organisation.objects.select_for_update(no_key=True).get(pk=organisation.pk)
        project = ensure_project(
            organisation, _free_slug(name, "project", Project.objects), name, actor=actor
        )
    with project_scope(project):
        warnings = apply_project_text(project, text, actor=actor)
        if project.name != name:
            update_config(project, {"annotation_task_name": name}, actor=actor)
    return project, warnings


@never_cache
def new_project(request: HttpRequest) -> HttpResponse:
    if not isinstance(request.user, User):
        raise NotLoggedIn("Log in first.")
    reach = Reach.of(request)
    if not reach.may_create_projects:
        raise Forbidden("Only an organisation's owners and managers can create projects.")
    form = NewProjectForm(reach, request.POST or None)
    if form.is_valid():
        asked = form.cleaned_data
        text = asked["text"] if asked["starter"] == PASTED else STARTERS[asked["starter"]].text
        try:
            organisation = asked.get("new_organisation") or asked["organisation"]
            project, warnings = create_project(request.user, organisation, asked["name"], text)
        except Refused as refusal:
            form.add_error(None, [refusal.message, *refusal.details])
        else:
            for warning in warnings:
                messages.warning(request, warning)
            return redirect(project.url("overview"))
    context = {"form": form, "starters": STARTERS.items()}
    return render(request, "ingestion/new_project.html", context, status=400 if form.errors else 200)
