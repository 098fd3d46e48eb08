from typing import Any

from django import template
from django.conf import settings

register = template.Library()


@register.simple_tag(takes_context=True)
def project_url(context: template.Context, name: str, *args: Any) -> str:
    """The path of a route of the project that this page is about."""
    project = context.get("project") or context["request"].access.project
    return project.url(name, *args)


@register.simple_tag
def setting(name: str) -> Any:
    return getattr(settings, name)
