"""An organisation's secrets, and `${NAME}` in its project files."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from django_scopes import scope

from tenancy.errors import Refused
from tenancy.models import Organisation, Secret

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
            raise UnsetVariable(f"${{{name}}} has no value. Set it {where} of {organisation.name}.")
        used.append(secret)
        return secret.value

    expanded = REFERENCE.sub(value_of, text)
    destination = origin_of(expanded if sent_to is None else sent_to)
    for secret in used:
        if secret.address not in ("", destination):
            raise UnsetVariable(f"${{{secret.name}}} is never shown, and is sent only to {secret.address}.")
    return expanded
