"""Changing a project's schemes without orphaning or reinterpreting its labels."""

from django.db.models.fields.json import KeyTransform

from annotation.models import Gold, Label
from annotation.resends import changed_since_labelled
from annotation.schemes import Scheme
from annotation.schemes.base import quote
from annotation.settings import TaskSettings
from tenancy.errors import Conflict, Refused


def retire_removed_schemes(old: TaskSettings, new: TaskSettings, warnings: list[str]) -> tuple[Scheme, ...]:
    """The answered schemes that `new` no longer asks. A change of what an answer means is refused."""
    asked = {scheme.name: scheme for scheme in new.annotation_schemes}
    retired = []
    for before in (*old.retired_schemes, *old.annotation_schemes):
        after = asked.get(before.name)
        if after and _meaning(after) == _meaning(before):
            continue
        if not (
            Gold.objects.filter(scheme=before.name).exists() or changed_since_labelled(before.name).exists()
        ):
            continue
        if after:
            _check_answers_keep_their_meaning(before, after)
            continue
        retired.append(before)
        if before in old.annotation_schemes:
            warnings.append(
                f"The scheme {before.name!r} is no longer asked. Its labels are kept and exported, "
                "and adding it again brings them back into the reports."
            )
    return tuple(retired)


def _meaning(scheme: Scheme) -> tuple[object, ...]:
    """Radio and select differ only in their widget, so the kind of answer stands in for the type."""
    kind = (scheme.judgeable, scheme.ordinal, scheme.marks_text, scheme.categories is None)
    ends = tuple(getattr(scheme, end, "") for end in ("min_label", "max_label"))
    return kind, tuple(option.name for option in scheme.options), ends


def _check_answers_keep_their_meaning(before: Scheme, after: Scheme) -> None:
    advice = "Keep it as it was, or ask the new question under another name."
    if _meaning(before)[0] != _meaning(after)[0]:
        raise Conflict(
            f"{before.name!r} has labels as a {before.annotation_type} scheme, so it cannot become "
            f"{after.annotation_type}. {advice}"
        )
    if before.ordinal:
        raise Conflict(f"{before.name!r} has labels, and another scale would change what they mean. {advice}")
    labels = Label.objects.filter(answers__has_key=before.name)
    for value in labels.values_list(KeyTransform(before.name, "answers"), flat=True).distinct().iterator():
        try:
            fits = after.clean(value) == before.clean(value) or _same_members(after.clean(value), value)
        except Refused:
            fits = False
        if not fits:
            raise Conflict(
                f"{before.name!r} has been answered {quote(value)}, which its new labels do not allow. "
                "Keep that label; displayed_label changes its wording."
            )


def _same_members(cleaned: object, value: object) -> bool:
    """Reordering a scheme's labels reorders a list of them, and nothing else."""
    lists = isinstance(cleaned, list) and isinstance(value, list)
    return lists and sorted(map(str, cleaned)) == sorted(map(str, value))  # type: ignore[call-overload]
