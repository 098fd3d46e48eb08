"""An organisation's secrets, and `${NAME}` in its project files."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.db import transaction
from django_scopes import scope

from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.models import Member, Organisation, Project, Secret
from tenancy.scopes import project_scope

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\{{({NAME})\}}")


class UnsetVariable(Refused):
    """`${NAME}` has no value that may be used there."""


def origin_of(url: str) -> str:
    """The scheme, host and port of a URL, or nothing when it is not one."""
    try:
        parts = urlsplit(url.strip())
        usual = {"http": 80, "https": 443}[parts.scheme]
        port = "" if parts.port in (None, usual) else f":{parts.port}"
    except (ValueError, KeyError):
        return ""
    host = parts.hostname or ""
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}" if host else ""


def _may_go(secret: Secret, origin: str) -> bool:
    return secret.address in ("", origin)


def expand(
    text: str, organisation: Organisation, environ: Mapping[str, str], sent_to: str | None = ""
) -> str:
    """Replace each `${NAME}` from `environ`, which is empty unless the operator asks, else from secrets.

    `sent_to` is the URL that the text goes to, None when the text is that URL, and empty when it is shown
    to people. A secret goes only to its own address, so a changed URL cannot carry it off.
    """
    used = []

    def value_of(reference: re.Match[str]) -> str:
        name = reference[1]
        if name in environ:
            return environ[name]
        with scope(organisation=organisation.pk):
            secret = Secret.objects.filter(name=name).first()
        if secret is None:
            where = "in the shell or as a secret" if environ else "as a secret"
            raise UnsetVariable(
                f"${{{name}}} has no value. Set it {where} of {organisation.name}, and save again."
            )
        used.append(secret)
        return secret.value

    expanded = REFERENCE.sub(value_of, text)
    destination = origin_of(expanded if sent_to is None else sent_to)
    for secret in used:
        if not _may_go(secret, destination):
            raise UnsetVariable(f"${{{secret.name}}} is never shown, and is sent only to {secret.address}.")
    return expanded


@dataclass(frozen=True)
class Replacement:
    """A secret has a new value, and this project may hold copies of the old one."""

    project: Project
    secret: Secret
    old: str
    actor: Member | None

    def applies_to(self, copy: str, sent_to: str = "") -> bool:
        return copy == self.old and _may_go(self.secret, origin_of(sent_to))


# By what they hold. Each replaces its copies in the project, says whether it had any, and may raise Refused.
copy_holders: dict[str, Callable[[Replacement], bool]] = {}


def set_secret(secret: Secret, actor: Member | None) -> tuple[list[str], list[str]]:
    """Save it, and put it in the place of its old value. Returns where that was done, and where it failed."""
    organisation, replaced, problems = secret.organisation, [], []
    with scope(organisation=organisation.pk), transaction.atomic():
        before = Secret.objects.select_for_update().filter(pk=secret.pk).first()
        secret.save()
        log_activity(organisation, actor, "secret.set", f"Set the secret {secret}")
        if before is None or before.value == secret.value:
            return [], []
        # Copies are known by their value alone.
        if twin := next((other for other in Secret.objects.all() if other.value == before.value), None):
            return [], [
                f"{twin.name} has the same value as {secret.name} had, so projects keep the old one. "
                f"Save the settings that should use the new one again, with ${{{secret.name}}} as the key."
            ]
        for project in Project.objects.select_related("organisation").order_by("name"):
            for what, replace in copy_holders.items():
                try:
                    with project_scope(project), transaction.atomic():
                        if replace(Replacement(project, secret, before.value, actor)):
                            replaced.append(f"{project.name}: {what}")
                except Refused as refusal:
                    problems.append(f"{project.name} keeps the old value as {what}. {refusal}")
    return replaced, problems
