from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from judging.connect.trial import ConnectionTest, try_model
from judging.connections import MAX_CONCURRENCY, ModelSettings, connect_model, connection_to, forget_key
from judging.providers import PROVIDERS
from judging.settings import JudgeSettings
from tenancy.access import Access
from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view

ADVANCED = ("temperature", "max_tokens", "concurrency", "timeout", "context_tokens", "think")


class ConnectionForm(forms.Form):
    endpoint_type = forms.ChoiceField(
        label="Provider", choices=[(name, provider.title) for name, provider in PROVIDERS.items()]
    )
    model = forms.CharField(max_length=200)
    base_url = forms.CharField(
        label="Base URL", required=False, max_length=500, help_text="Leave it empty for the provider's own."
    )
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, never shown again, and sent only to this base URL.",
    )
    temperature = forms.FloatField(required=False, min_value=0, max_value=2)
    max_tokens = forms.IntegerField(
        label="Longest reply, in tokens", required=False, min_value=1, help_text="Thinking counts too."
    )
    concurrency = forms.IntegerField(
        label="Calls at once",
        required=False,
        min_value=1,
        max_value=MAX_CONCURRENCY,
        help_text="Over all runs and workers.",
    )
    timeout = forms.FloatField(label="Timeout, in seconds", required=False, min_value=0)
    context_tokens = forms.IntegerField(
        label="Context, in tokens", required=False, help_text="Longer traces are shortened to fit."
    )
    think = forms.NullBooleanField(
        label="Thinking",
        required=False,
        widget=forms.Select(choices=[("", "The model's default"), (True, "On"), (False, "Off")]),
        help_text="For Ollama and vLLM.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("temperature", "max_tokens", "timeout"):
            self.fields[name].widget.attrs["placeholder"] = f"{ModelSettings.model_fields[name].default:g}"

    def settings(self) -> ModelSettings:
        if not self.is_valid():
            raise Refused(
                " ".join(f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())
            )
        given = {name: value for name, value in self.cleaned_data.items() if value != ""}
        return parse(ModelSettings, given, what="The form")


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def connection(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    model = JudgeSettings.of(project).model
    form = ConnectionForm(
        request.POST or None, initial=model.model_dump(exclude_unset=True) if model else None
    )
    if "test" in request.POST:
        try:
            result = try_model(access, form.settings())
        except Refused as refusal:
            result = ConnectionTest(ok=False, message=str(refusal))
        return render(request, "judging/connection_test.html", {"result": result})
    if "forget" in request.POST and model:
        forget_key(project, model, actor=access.member)
        messages.success(request, "The key is removed.")
        return redirect(request.get_full_path())
    if form.is_valid():
        try:
            warnings = connect_model(
                project, form.settings(), actor=access.member, by_operator=access.member.is_operator
            )
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "The model is saved.")
            for warning in warnings:
                messages.warning(request, warning)
            return redirect(project.url("judge-runs"))

    has_key = bool(model and connection_to(project, model).api_key)
    if has_key:
        form.fields["api_key"].widget.attrs["placeholder"] = "A key is stored. Leave this empty to keep it."
    context = {
        "form": form,
        "basic": [field for field in form if field.name not in ADVANCED],
        "advanced": [form[name] for name in ADVANCED],
        "show_advanced": any(name in form.errors for name in ADVANCED),
        "model": model,
        "has_key": has_key,
        "hints": {
            name: {
                "model": provider.example_model,
                "base_url": provider.default_url,
                "concurrency": provider.concurrency,
                "context_tokens": provider.context_tokens or "The model's own",
            }
            for name, provider in PROVIDERS.items()
        },
    }
    status = 422 if form.errors else 200
    return manager_page(request, "judging/connection.html", context, title="Model", status=status)
