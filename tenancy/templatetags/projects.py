from typing import Any

from django import template

register = template.Library()


@register.simple_tag(takes_context=True)
def project_url(context: template.Context, name: str, *args: Any) -> str:
    """The path of a route of the project that this page is about."""
    project = context.get("project") or context["request"].access.project
    return project.url(name, *args)
