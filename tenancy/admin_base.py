"""Bases for admin classes. Roles, not Django's model permissions, say who may use them."""

from typing import Any

from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from unfold.admin import ModelAdmin

from tenancy.errors import Refused
from tenancy.members import member_for_user
from tenancy.models import Member, Organisation
from tenancy.reach import Reach
from tenancy.roles import Permission


class TenantAdmin(ModelAdmin):
    """For a ProjectOwned model. The site's scope limits its rows to the projects that the user manages."""

    # Deleting in bulk would go round the functions that keep the activity log and derived rows right.
    actions: Any = None
    show_full_result_count = False

    def may_use(self, request: HttpRequest) -> bool:
        reach = Reach.of(request)
        return reach.user.is_superuser or bool(reach.projects_where(Permission.MANAGE))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_authenticated and self.may_use(request)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.may_use(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.may_use(request)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.may_use(request)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.may_use(request)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refused as refusal:
            if refusal.status not in (400, 409) or request.method != "POST":
                raise
            messages.error(request, str(refusal))
            return redirect(request.get_full_path())

    def _get_obj_does_not_exist_redirect(
        self, request: HttpRequest, opts: Any, object_id: str
    ) -> HttpResponse:
        raise Http404

    @staticmethod
    def actor(request: HttpRequest, organisation: Organisation) -> Member:
        return member_for_user(organisation, Reach.of(request).user)


class OrganisationAdminBase(TenantAdmin):
    """For an OrganisationOwned model, which needs a role over the whole organisation."""

    organisation_field = "organisation"

    def may_use(self, request: HttpRequest) -> bool:
        reach = Reach.of(request)
        return reach.user.is_superuser or bool(reach.organisations_where(Permission.MANAGE))

    @staticmethod
    def organisations(request: HttpRequest) -> QuerySet[Organisation]:
        reach = Reach.of(request)
        everything = Organisation.objects.order_by("name")
        return (
            everything
            if reach.user.is_superuser
            else everything.filter(pk__in=reach.organisations_where(Permission.MANAGE))
        )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return (
            super()
            .get_queryset(request)
            .filter(**{f"{self.organisation_field}__in": self.organisations(request)})
        )

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Organisation:
            kwargs["queryset"] = organisations = self.organisations(request)
            kwargs["initial"] = organisations.first()
        return super().formfield_for_foreignkey(db_field, request, **kwargs)
