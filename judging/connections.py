"""A model's settings, and the key that goes with its URL."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from django.db import transaction
from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from judging.models import Connection
from judging.providers import PROVIDERS
from judging.providers.base import Provider
from tenancy.activity import log_activity
from tenancy.blocks import Block, did_you_mean, parse
from tenancy.errors import Conflict, Refused
from tenancy.models import Member, Project
from tenancy.secret_store import REFERENCE, Replacement, UnsetVariable, origin_of
from tenancy.sections import ConfigChange, update_config

MAX_CONCURRENCY = 1000
DEFAULT_TIMEOUT = 120.0
_URL_SPELLINGS = ("api_base", "endpoint_url")


class NoModel(Conflict):
    code = "no_model"

    def __init__(self, project: Project) -> None:
        url = project.url("judge-connection")
        super().__init__(
            f"No model is connected. Connect one at {url}, or under ai_support in the project file.",
            connect_url=url,
        )


def _known_provider(value: Any) -> str:
    name = str(value).strip().lower().removesuffix("_vision")
    if name not in PROVIDERS:
        hint = did_you_mean(name, list(PROVIDERS))
        raise ValueError(f"{name[:60]!r} is not a provider. Use one of {', '.join(PROVIDERS)}.{hint}")
    return name


EndpointType = Annotated[
    str, BeforeValidator(_known_provider), WithJsonSchema({"type": "string", "enum": list(PROVIDERS)})
]


class ModelOptions(Block):
    """`ai_config` in a project file."""

    model: str = Field("", max_length=200)
    base_url: str = Field("", max_length=500, description="The provider's own unless given.")
    api_key: str = Field("", max_length=4000, repr=False, description="Stored encrypted, and never shown.")
    temperature: float = Field(0.1, ge=0, le=2)
    max_tokens: int = Field(800, ge=1, le=200_000)
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0, le=600)
    think: bool | None = None
    concurrency: int | None = Field(None, ge=1, le=MAX_CONCURRENCY)
    context_tokens: int | None = Field(None, ge=256, le=100_000_000)

    @model_validator(mode="before")
    @classmethod
    def _other_spellings(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        url = next(filter(None, map(data.get, ("base_url", *_URL_SPELLINGS))), None)
        rest = {key: value for key, value in data.items() if key not in _URL_SPELLINGS}
        return rest | ({"base_url": url} if url else {})

    @field_validator("model", "base_url", "api_key")
    @classmethod
    def _trimmed(cls, text: str) -> str:
        return text.strip()


class ModelSettings(ModelOptions):
    endpoint_type: EndpointType = "openai"

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.endpoint_type]

    @property
    def url(self) -> str:
        return self.provider.normalise(self.base_url.rstrip("/") or self.provider.default_url)

    @property
    def context(self) -> int | None:
        return self.context_tokens or self.provider.context_tokens

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All of it that can change an answer."""
        names = {"endpoint_type", "model", "temperature", "max_tokens", "think", "context_tokens"}
        return self.model_dump(include=names, exclude_none=True) | {"base_url": self.url}


Settings = TypeVar("Settings", bound=ModelSettings)


def resolve(settings: Settings, change: ConfigChange) -> Settings:
    """A checked copy with `${NAME}` filled in. A key that has no value is left out, with a warning."""
    from tenancy.outbound import address_of

    shown = {
        name: text for name in ("model", "base_url") if REFERENCE.search(text := getattr(settings, name))
    }
    values = {name: change.expand(text).strip() for name, text in shown.items()}
    if empty := [shown[name] for name, text in values.items() if not text]:
        raise UnsetVariable(f"{empty[0]} is empty.")
    url = values.get("base_url") or settings.url
    try:
        values["api_key"] = change.expand(settings.api_key, sent_to=url).strip()
    except UnsetVariable as unset:
        change.warnings.append(f"api_key: {unset}")
        values["api_key"] = ""
    resolved = _with(settings, values)
    if not resolved.model:
        raise Refused(f"model is required; name one, such as {resolved.provider.example_model}.")
    address_of(resolved.base_url or resolved.url)
    if urlsplit(resolved.url).query or urlsplit(resolved.url).fragment:
        raise Refused("The base URL must not have a ? or # part. A key goes in api_key.")
    _check_key(resolved.api_key)
    return resolved


def _check_key(key: str) -> None:
    if not (key.isascii() and key.isprintable()):
        raise Refused("The API key has a line break or a character that no key has. Copy it again.")


def _with(settings: Settings, values: Mapping[str, str]) -> Settings:
    """A copy with these values, in which an empty one counts as not given."""
    given = settings.model_dump(include=set(type(settings).model_fields), exclude_unset=True)
    return parse(
        type(settings), given | {name: text or None for name, text in values.items()}, what="The model"
    )


def connection_to(project: Project, settings: ModelSettings) -> Connection:
    """The stored connection, or an unsaved one with the key that the project has for the same URL."""
    same_url = list(Connection.objects.filter(base_url=settings.url).order_by("-updated_at"))
    return next((each for each in same_url if each.model == settings.model), None) or Connection(
        project=project,
        base_url=settings.url,
        model=settings.model,
        api_key=same_url[0].api_key if same_url else "",
        concurrency=settings.concurrency or settings.provider.concurrency,
        timeout=settings.timeout,
    )


@transaction.atomic
def store_model(settings: Settings, change: ConfigChange) -> Settings:
    """Keep the key, encrypted, under the model's URL, and return settings without it."""
    project, settings = change.project, resolve(settings, change)
    _allow_if_the_operators(settings, change)
    connection = connection_to(project, settings)
    if settings.api_key and settings.api_key != connection.api_key:
        # A replaced key is replaced for every model that shared it, so their paused runs can resume.
        same_url = Connection.objects.filter(base_url=settings.url)
        sharing = [each.pk for each in same_url if connection.pk and each.api_key == connection.api_key]
        same_url.filter(pk__in=sharing).update(api_key=settings.api_key)
        log_activity(project, change.actor, "model.key_set", f"Set the API key for {settings.url}")
    Connection.objects.update_or_create(
        project=project,
        base_url=settings.url,
        model=settings.model,
        defaults={
            "api_key": settings.api_key or connection.api_key,
            "concurrency": settings.concurrency or settings.provider.concurrency,
            "timeout": settings.timeout,
            "rejected": [],
        },
    )
    return _with(settings, {"api_key": ""})


def _allow_if_the_operators(settings: ModelSettings, change: ConfigChange) -> None:
    from tenancy.outbound import address_of, allow_address, allowed_addresses, names_private_host

    organisation, url = change.project.organisation, settings.url
    if not (change.by_operator or (change.actor and change.actor.is_operator)):
        return
    # The page shows the stored file without its keys. Saving it again does not vouch for a tenant's address.
    if change.by_operator or settings.api_key or not Connection.objects.filter(base_url=url).exists():
        allow_address(organisation, url)
    elif names_private_host(url) and address_of(url) not in allowed_addresses(organisation):
        change.warnings.append(
            f"{origin_of(url)} is a private address that was here before, so saving does not allow it. "
            "To allow it, add it under Allowed addresses."
        )


def replace_keys(replacement: Replacement) -> bool:
    using = [
        each.pk for each in Connection.objects.all() if replacement.applies_to(each.api_key, each.base_url)
    ]
    if using:
        _check_key(replacement.secret.value)
        Connection.objects.filter(pk__in=using).update(api_key=replacement.secret.value)
    return bool(using)


def forget_key(project: Project, settings: ModelSettings, *, actor: Member | None) -> None:
    if Connection.objects.filter(base_url=settings.url).exclude(api_key="").update(api_key=""):
        log_activity(project, actor, "model.key_removed", f"Removed the API key for {settings.url}")


@transaction.atomic
def connect_model(
    project: Project, settings: ModelSettings, *, actor: Member | None, by_operator: bool = False
) -> list[str]:
    """Make it the model that the project's judge uses. Returns warnings."""
    options = settings.model_dump(include=set(ModelOptions.model_fields), exclude_unset=True)
    support = {"enabled": True, "endpoint_type": settings.endpoint_type, "ai_config": options}
    alignment = project.config.get("judge_alignment", {})
    values = (
        {"judge_alignment": alignment | {"ai_support": support}}
        if "ai_support" in alignment
        else {"ai_support": support}
    )
    # An empty environment allows the address, and still keeps the server's variables out of reach.
    return update_config(project, values, actor=actor, environ={} if by_operator else None)
