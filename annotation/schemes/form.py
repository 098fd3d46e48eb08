"""The form in which a person answers a project's schemes."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.schemes.base import Scheme
from tenancy.text import clean_text


def render_form(
    schemes: Sequence[Scheme], answers: Mapping[str, Any] | None = None, note: str = ""
) -> SafeString:
    """The questions and the note, to go inside a `<form>` on a page that includes `review/assets.html`."""
    questions = [
        {"scheme": scheme, "values": form_values(scheme, (answers or {}).get(scheme.name))}
        for scheme in schemes
    ]
    return render_to_string("review/form.html", {"questions": questions, "note": note})


def form_values(scheme: Scheme, value: Any) -> list[str]:
    return [] if value is None else scheme.to_form(value)


def read_form(schemes: Sequence[Scheme], posted: QueryDict) -> tuple[dict[str, Any], str]:
    """The answers, still to be cleaned, and the note."""
    # No tick is an answer, but not to a question that was added after the form was drawn.
    asked = posted.getlist("asked")
    answers = {
        scheme.name: scheme.from_form([_as_typed(value) for value in posted.getlist(scheme.input_name)])
        for scheme in schemes
        if not asked or scheme.name in asked
    }
    return answers, _as_typed(posted.get("note", "")).strip()


def _as_typed(text: str) -> str:
    # Browsers send each line break as CRLF.
    return clean_text(text.replace("\r\n", "\n"))
