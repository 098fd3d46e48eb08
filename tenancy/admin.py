"""Lists that span projects. Roles, not Django's model permissions, say who may use them."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.db.models import Model, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.html import format_html
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import (
    UnfoldAdminIntegerFieldWidget,
    UnfoldAdminPasswordWidget,
    UnfoldAdminTextInputWidget,
    UnfoldBooleanWidget,
)

from tenancy.activity import log_activity
from tenancy.members import member_for_user
from tenancy.models import Activity, AllowedAddress, Member, Organisation, Secret, User
from tenancy.reach import Reach
from tenancy.roles import Permission
from tenancy.secret_store import NAME, origin_of, set_secret


class RoleAdmin(ModelAdmin):
    """For the operator alone, unless a subclass lets more people in."""

    actions: Any = None
    show_full_result_count = False

    def may_use(self, request: HttpRequest) -> bool:
        return Reach.of(request).user.is_superuser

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

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # By default any column can be filtered on, a secret's value and a password's hash included.
        offered = {getattr(each, "parameter_name", f"{each}__exact") for each in self.list_filter}
        return lookup in offered

    def _get_obj_does_not_exist_redirect(
        self, request: HttpRequest, opts: Any, object_id: str
    ) -> HttpResponse:
        raise Http404

    @staticmethod
    def actor(request: HttpRequest, organisation: Organisation) -> Member:
        return member_for_user(organisation, Reach.of(request).user)


# Importing UserAdmin registered this; groups and model permissions are not used.
admin.site.unregister(Group)


@admin.register(Organisation)
class OrganisationAdmin(RoleAdmin):
    list_display = ("name", "slug", "max_requests_per_minute", "max_storage_mb", "max_judge_concurrency")
    search_fields = ("name", "slug")
    ordering = ("name",)

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        return ("slug",) if obj else ()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Projects are deleted one at a time, each with its own confirmation.
        return self.may_use(request) and not (obj and obj.project_set.exists())

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, _, protected = super().get_deleted_objects(objs, request)
        return deleted, counts, set(), protected


@admin.register(User)
class AccountAdmin(RoleAdmin, UserAdmin):
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, AdminPasswordChangeForm
    fieldsets = ((None, {"fields": ("username", "email", "password", "is_active", "is_superuser")}),)
    add_fieldsets = ((None, {"fields": ("username", "email", "password1", "password2")}),)
    filter_horizontal = ()
    list_display = ("username", "email", "is_active", "is_superuser", "last_login")
    list_filter = ("is_active", "is_superuser")
    actions = ("remove_second_factor",)

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        # Or one slip would leave the instance with no operator.
        return ("is_active", "is_superuser") if obj == request.user else ()

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if "email" in form.changed_data:
            # allauth keeps its own list, by which the old address could still reset the password.
            obj.emailaddress_set.exclude(email__iexact=obj.email).delete()

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        # Making an account inactive ends its keys too, which deleting it would leave working.
        return False

    @admin.action(description="Remove two-factor login, for someone who has lost it", permissions=["change"])
    def remove_second_factor(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            user.authenticator_set.all().delete()  # type: ignore[attr-defined]
            self.log_change(request, user, "Removed two-factor login.")


class AllowedAddressForm(forms.ModelForm):
    """Stores a host as requests spell it. Any other spelling would allow nothing."""

    host = forms.CharField(
        max_length=255,
        widget=UnfoldAdminTextInputWidget(),
        help_text="As in the URL, such as localhost or 10.0.0.5.",
    )
    port = forms.IntegerField(min_value=1, max_value=65_535, widget=UnfoldAdminIntegerFieldWidget())

    def clean_host(self) -> str:
        from yarl import URL

        try:
            return (URL.build(host=self.cleaned_data["host"].strip("[]")).raw_host or "").lower()
        except ValueError:
            raise forms.ValidationError("Give the host alone, with no http://, port or path.") from None


@admin.register(AllowedAddress)
class AllowedAddressAdmin(RoleAdmin):
    form = AllowedAddressForm
    list_display = ("host", "port", "organisation")
    list_select_related = ("organisation",)
    ordering = ("organisation__name", "host")

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        log_activity(
            obj.organisation, self.actor(request, obj.organisation), "address.allowed", f"Allowed {obj}"
        )

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        actor = self.actor(request, obj.organisation)
        log_activity(obj.organisation, actor, "address.removed", f"Stopped allowing {obj}")
        super().delete_model(request, obj)


class SecretForm(forms.ModelForm):
    """The value is typed again with every change, so nobody can point a stored one somewhere else."""

    name = forms.RegexField(
        rf"\A{NAME}\Z",
        max_length=200,
        widget=UnfoldAdminTextInputWidget(),
        help_text="Letters, digits and underscores. A project file refers to it as ${NAME}.",
    )
    value = forms.CharField(widget=UnfoldAdminPasswordWidget(), help_text="It is stored encrypted.")
    address = forms.CharField(
        label="Sent only to",
        required=False,
        max_length=300,
        widget=UnfoldAdminTextInputWidget(),
        help_text="Such as https://api.openai.com. It is never shown, nor sent anywhere else.",
    )
    shown = forms.BooleanField(
        label="Or: it is a URL, a model's name or a public key, and managers may see it",
        required=False,
        widget=UnfoldBooleanWidget(),
    )

    def clean(self) -> dict[str, Any]:
        cleaned = super().clean() or {}
        typed = cleaned.get("address", "")
        cleaned["address"] = origin_of(typed if "://" in typed else f"https://{typed}")
        if not cleaned["address"] and (typed or not cleaned.get("shown")):
            self.add_error("address", "Give the address of the service that this secret is for.")
        return cleaned


@admin.register(Secret)
class SecretAdmin(RoleAdmin):
    form = SecretForm
    fields = ("organisation", "name", "value", "address", "shown")
    list_display = ("name", "address", "organisation", "updated_at")
    list_select_related = ("organisation",)
    ordering = ("name",)

    def may_use(self, request: HttpRequest) -> bool:
        return Reach.of(request).organisations_run().exists()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Secret]:
        return Secret.objects.filter(organisation__in=Reach.of(request).organisations_run()).defer("value")

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        return ("organisation", "name") if obj else ()

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        organisations = Reach.of(request).organisations_run()
        return super().formfield_for_foreignkey(
            db_field, request, queryset=organisations, initial=organisations.first()
        )

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        replaced, problems = set_secret(obj, self.actor(request, obj.organisation))
        if replaced:
            self.message_user(request, f"The new value is in use. {'; '.join(replaced)}.")
        for problem in problems:
            self.message_user(request, problem, "warning")

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        actor = self.actor(request, obj.organisation)
        log_activity(obj.organisation, actor, "secret.deleted", f"Deleted the secret {obj}")
        super().delete_model(request, obj)


class SubjectFilter(admin.SimpleListFilter):
    title = "subject"
    parameter_name = "subject"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        actions = model_admin.get_queryset(request).order_by().values_list("action", flat=True).distinct()
        return [(subject, subject.capitalize()) for subject in sorted({a.partition(".")[0] for a in actions})]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Activity]) -> QuerySet[Activity]:
        return queryset.filter(action__startswith=f"{self.value()}.") if self.value() else queryset


@admin.register(Activity)
class ActivityAdmin(RoleAdmin):
    list_display = ("when", "who", "summary", "where")
    list_display_links = None
    list_filter = (SubjectFilter,)
    list_select_related = ("project", "organisation")
    search_fields = ("actor", "summary")
    sortable_by = ()
    ordering = ("-id",)

    @admin.display(description="When (UTC)")
    def when(self, line: Activity) -> str:
        return format_html('<span class="as-num">{}</span>', f"{line.created_at:%Y-%m-%d %H:%M}")

    @admin.display(description="Who")
    def who(self, line: Activity) -> str:
        return line.actor or "System"

    @admin.display(description="Where")
    def where(self, line: Activity) -> str:
        return str(line.project or line.organisation)

    def may_use(self, request: HttpRequest) -> bool:
        reach = Reach.of(request)
        return bool(reach.projects_where(Permission.MANAGE)) or reach.organisations_run().exists()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Activity]:
        reach = Reach.of(request)
        whole = Q(project=None, organisation__in=reach.organisations_run())
        return Activity.objects.filter(whole | Q(project__in=reach.projects_where(Permission.MANAGE)))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    has_delete_permission = has_change_permission
