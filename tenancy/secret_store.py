"""An organisation's secrets, and `${NAME}` in its project files."""

import re
from collections.abc import Mapping

from django_scopes import scope

from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.models import Member, Organisation, Secret

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


class UnsetVariable(Refused):
    """`${NAME}` has no value."""


def set_secret(organisation: Organisation, name: str, value: str, *, actor: Member | None) -> None:
    if not REFERENCE.fullmatch(f"${{{name}}}"):
        raise Refused("A secret's name has letters, digits and underscores, and does not start with a digit.")
    with scope(organisation=organisation.pk):
        Secret.objects.update_or_create(organisation=organisation, name=name, defaults={"value": value})
    log_activity(organisation, actor, "secret.set", f"Set the secret {name}")


def expand(text: str, organisation: Organisation, environ: Mapping[str, str]) -> str:
    """Replace each `${NAME}` from `environ`, which is empty unless the operator asks, else from secrets."""

    def value_of(reference: re.Match[str]) -> str:
        name = reference[1]
        if name in environ:
            return environ[name]
        with scope(organisation=organisation.pk):
            secret = Secret.objects.filter(name=name).first()
        if secret is None:
            where = "in the shell or as a secret" if environ else "as a secret"
            raise UnsetVariable(f"${{{name}}} has no value. Set it {where} of {organisation.name}.")
        return secret.value

    return REFERENCE.sub(value_of, text)
