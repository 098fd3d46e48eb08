"""Forms that gather a source's settings. `LangfuseSettings` and `save_source` judge them."""

from datetime import UTC, datetime, time, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from annotation.schemes.base import spell
from annotation.settings import TaskSettings
from ingestion.langfuse.models import LangfuseSource
from ingestion.langfuse.settings import CLOUD, CLOUD_REQUESTS_PER_MINUTE
from ingestion.spans.scores import ScoreMapping, mapping_for
from tenancy.models import Project

_VERDICT = "verdict:"


class ListField(forms.CharField):
    """Values with commas between them."""

    def __init__(self, *, placeholder: str = "All", **options: Any) -> None:
        super().__init__(required=False, widget=forms.TextInput({"placeholder": placeholder}), **options)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [part.strip() for part in super().clean(value).split(",") if part.strip()]


class DayField(forms.DateField):
    """The start of a day, in UTC."""

    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")

    def clean(self, value: Any) -> datetime:
        return datetime.combine(super().clean(value), time(), UTC)


class SourceForm(forms.Form):
    api_url = forms.CharField(
        label="Address",
        initial=CLOUD,
        help_text="Your own server, or your region of Langfuse Cloud, such as https://us.cloud.langfuse.com.",
    )
    public_key = forms.CharField(widget=forms.TextInput({"placeholder": "pk-lf-…", "autocomplete": "off"}))
    secret_key = forms.CharField(
        widget=forms.PasswordInput({"placeholder": "sk-lf-…", "autocomplete": "new-password"}),
        help_text="Create a pair in Langfuse under Settings, API keys.",
    )
    since = DayField(label="Import traces from", initial=lambda: timezone.now().date() - timedelta(days=1))

    environments = ListField()
    tags = ListField(help_text="Any of them.")
    names = ListField(label="Trace names")
    percent = forms.FloatField(label="Sample (%)", initial=100, min_value=0.001, max_value=100)

    name = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "The Langfuse project's"}))
    poll_interval = forms.IntegerField(
        label="Poll every (seconds)", initial=30, min_value=1, max_value=86_400
    )
    requests_per_minute = forms.IntegerField(
        label="Requests a minute",
        required=False,
        min_value=0,
        help_text=f"Empty: {CLOUD_REQUESTS_PER_MINUTE} on Langfuse Cloud, else no limit.",
    )

    def __init__(self, data: Any, source: LangfuseSource | None) -> None:
        super().__init__(data)
        if source:
            settings = source.settings
            self.initial = settings.model_dump() | {
                "percent": spell(round(settings.sample * 100, 6)),
                "poll_interval": round(settings.poll_interval),
            }
            del self.fields["since"]
            self.fields["secret_key"].required = False
            self.fields["secret_key"].widget.attrs["placeholder"] = "Unchanged"
            self.fields["secret_key"].help_text = "Needed again if the address changes."

    def changes(self) -> dict[str, Any]:
        changes = dict(self.cleaned_data)
        changes["sample"] = changes.pop("percent") / 100
        return changes


class BackfillForm(forms.Form):
    since = DayField(label="Read again from")


class WritebackForm(forms.Form):
    enabled = forms.BooleanField(required=False, label="Write gold labels to Langfuse as scores")
    verdicts = forms.BooleanField(required=False, label="Write the judge's verdicts too")
    trigger = forms.ChoiceField(
        label="Write a label when",
        choices=[
            ("fully_annotated", "The item has all its labels"),
            ("adjudicated", "It has been adjudicated"),
        ],
    )
    score_prefix = forms.CharField(label="Score names begin with", max_length=50)


class MappingForm(forms.Form):
    name = forms.CharField(strip=False, widget=forms.TextInput({"placeholder": "Another score"}))
    use = forms.ChoiceField(initial="score")
    worst = forms.FloatField(initial=0)
    best = forms.FloatField(initial=1)
    negative = ListField(placeholder="Common words")
    labels = ListField(placeholder="good = …, bad = …")

    def __init__(self, *args: Any, schemes: list[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["use"].choices = [  # type: ignore[attr-defined]
            ("feedback", "User feedback"),
            ("score", "Quality score"),
            *((_VERDICT + name, f"Verdict on {name}") for name in schemes),
            ("keep", "Rules only"),
            ("ignore", "Nothing"),
        ]
        name = self["name"].value() or "of another score"
        for field_name, field in self.fields.items():
            field.widget.attrs |= {
                "class": "as-input",
                "aria-label": f"{field_name} {name}",
            }

    def clean_labels(self) -> dict[str, str]:
        pairs = [entry.partition("=") for entry in self.cleaned_data["labels"]]
        if not all(value.strip() and label.strip() for value, _, label in pairs):
            raise forms.ValidationError("Write pairs such as: good = success, bad = failure")
        return {value.strip(): label.strip() for value, _, label in pairs}

    def mapping(self) -> dict[str, Any]:
        mapping = dict(self.cleaned_data)
        if mapping["use"].startswith(_VERDICT):
            return mapping | {"use": "verdict", "scheme": mapping["use"].removeprefix(_VERDICT)}
        return mapping | {"labels": {}}


def mapping_forms(data: Any, project: Project, source: LangfuseSource) -> Any:
    """A form for each score that is mapped or has been seen, and an empty one."""
    mappings = source.mappings
    names = sorted({*source.score_names, *(mapping.name for mapping in mappings)}, key=str.casefold)
    schemes = [scheme.name for scheme in TaskSettings.of(project).annotation_schemes if scheme.categories]
    initial = [] if data else [_initial(mapping_for(name, mappings)) for name in names]
    return forms.formset_factory(MappingForm, extra=1, max_num=500)(
        data, initial=initial, form_kwargs={"schemes": schemes}
    )


def _initial(mapping: ScoreMapping) -> dict[str, Any]:
    return {
        "name": mapping.name,
        "use": _VERDICT + mapping.scheme if mapping.use == "verdict" else mapping.use,
        "worst": spell(mapping.worst),
        "best": spell(mapping.best),
        "negative": mapping.negative,
        "labels": [f"{value} = {label}" for value, label in mapping.labels.items()],
    }
