"""The wizard's form. It gathers values; `StudySettings` judges them."""

from typing import Any

from django import forms

from annotation.settings import MAX_ANNOTATORS, TaskSettings
from calibration.studies.settings import MAX_MODELS, MAX_SAMPLE_SIZE, StudyModel, StudySettings
from judging.connect.views import ConnectionForm
from judging.settings import MAX_SAMPLES
from tenancy.models import Project

# The form's fields that the settings keep in a block.
_BLOCKS = {
    "sampling": ("strategy", "sample_size", "stratify_by", "seed"),
    "human": ("num_raters", "gold"),
    "calibration": ("n_bins",),
}


class StudyModelForm(ConnectionForm):
    model = forms.CharField(max_length=200, required=False)
    temperature = forms.FloatField(min_value=0, max_value=2, initial=0.7)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        hints = {"base_url": "The provider's own", "api_key": "The saved one, or none"}
        for name, hint in {**hints, "max_tokens": StudyModel().max_tokens}.items():
            self.fields[name].widget.attrs["placeholder"] = hint
            self.fields[name].help_text = ""
        # A mistake elsewhere in the wizard must not cost the keys that were typed.
        self.fields["api_key"].widget.render_value = True

    def rare_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("max_tokens", "concurrency", "timeout", "context_tokens", "think")]

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("endpoint_type", "model", "temperature", "base_url", "api_key")]

    def clean(self) -> None:
        given = self.cleaned_data
        if not given.get("model") and (given.get("base_url") or given.get("api_key")):
            self.add_error("model", "Name the model, or remove this row.")


StudyModels = forms.formset_factory(
    StudyModelForm, extra=0, min_num=1, max_num=MAX_MODELS, validate_max=True, can_delete=True
)


class StudyForm(forms.Form):
    name = forms.CharField(max_length=200, required=False, help_text="Optional.")
    schemas = forms.MultipleChoiceField(label="Questions", widget=forms.CheckboxSelectMultiple)
    prompt = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 5, "placeholder": "Leave empty for the built-in prompt."}),
        help_text="May use {text}, {labels} and {description}. The item is always sent.",
    )
    k_samples = forms.IntegerField(
        label="Samples per item",
        min_value=1,
        max_value=MAX_SAMPLES,
        help_text="Confidence is the share that agree.",
    )
    max_items = forms.IntegerField(
        label="At most this many items",
        min_value=1,
        required=False,
        help_text="Chosen at random. Empty for all.",
    )
    fraction = forms.FloatField(
        label="Or this fraction of them", min_value=0, max_value=1, required=False, help_text="Such as 0.25."
    )
    strategy = forms.ChoiceField(
        label="Sample", choices=[("random", "Random"), ("stratified", "Stratified"), ("all", "Every item")]
    )
    sample_size = forms.IntegerField(
        min_value=1, max_value=MAX_SAMPLE_SIZE, help_text="200 fixes kappa to about ±0.1."
    )
    stratify_by = forms.CharField(required=False, help_text="A field. Empty for the first model's answer.")
    num_raters = forms.IntegerField(
        label="People per item",
        min_value=1,
        max_value=MAX_ANNOTATORS,
        help_text="The alt-test needs two or more.",
    )
    gold = forms.ChoiceField(choices=[("single", "The earliest blind label"), ("majority", "The majority")])
    seed = forms.IntegerField(help_text="The same seed chooses the same items.")
    n_bins = forms.IntegerField(label="Reliability bins", min_value=1, max_value=100)

    def __init__(self, project: Project, settings: StudySettings, data: Any = None) -> None:
        names = [scheme.name for scheme in TaskSettings.of(project).annotation_schemes if scheme.judgeable]
        initial = settings.model_dump()
        for block in _BLOCKS:
            initial |= initial.pop(block)
        super().__init__(data, initial=initial | {"schemas": list(settings.schemas) or names})
        self.fields["schemas"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
        # A row that equals its initial values must still be read, so a bound formset is given none.
        self.models = StudyModels(data, prefix="models", initial=None if data else list(initial["models"]))
        for row in self.models:
            row.empty_permitted = False

    def is_valid(self) -> bool:
        return all([super().is_valid(), self.models.is_valid()])

    def settings(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if name != "name"}
        blocks = {block: {name: given.pop(name) for name in names} for block, names in _BLOCKS.items()}
        rows = [dict(row.cleaned_data) for row in self.models]
        return given | blocks | {"models": [row for row in rows if not row.pop("DELETE") and row["model"]]}
