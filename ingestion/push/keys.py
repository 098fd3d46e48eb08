"""The key that a project file gives as `trace_ingestion.api_key`."""

from django_scopes import scopes_disabled

from tenancy.errors import Refused
from tenancy.keys import create_key, digest_of, revoke_key
from tenancy.models import ApiKey
from tenancy.roles import Role
from tenancy.secret_store import Replacement, UnsetVariable
from tenancy.sections import ConfigChange

NAME = "trace_ingestion.api_key"
SHORTEST = 20


def adopt_key(change: ConfigChange, written: str) -> None:
    """Make it an ingest key of the project, in place of the one that the file gave before."""
    try:
        token = change.expand(written).strip()
    except UnsetVariable as unset:
        change.warnings.append(f"{NAME} was ignored. {unset}")
        return
    if len(token) < SHORTEST:
        advice = f"{NAME} is easy to guess. Use at least {SHORTEST} random characters."
        # A key alone says which project is meant, so a tenant must not claim a word that others might send.
        if not change.by_operator or not token:
            raise Refused(advice)
        change.warnings.append(advice)
    with scopes_disabled():
        twin = ApiKey.objects.filter(digest=digest_of(token)).first()
    if twin and (twin.project_id != change.project.pk or twin.revoked_at):
        change.warnings.append(
            f"{NAME} was ignored: that key was revoked, or is in use elsewhere. Choose another."
        )
    if twin:
        return
    for earlier in ApiKey.objects.filter(name=NAME, revoked_at=None):
        revoke_key(earlier, actor=change.actor)
    key, _ = create_key(change.project, Role.INGEST, name=NAME, actor=change.actor)
    ApiKey.objects.filter(pk=key.pk).update(digest=digest_of(token))


def replace_key(replacement: Replacement) -> bool:
    in_use = ApiKey.objects.filter(name=NAME, revoked_at=None, digest=digest_of(replacement.old))
    if not (replacement.applies_to(replacement.old) and in_use.exists()):
        return False
    change = ConfigChange(replacement.project, replacement.actor)
    adopt_key(change, f"${{{replacement.secret.name}}}")
    if change.warnings:
        raise Refused(change.warnings[0])
    return True
