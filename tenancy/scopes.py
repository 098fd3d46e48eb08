"""Opening the scope outside which tenant models refuse to be queried."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from django.db.models import BigIntegerField, Value
from django.db.models.lookups import In
from django_scopes import scope, scopes_disabled

from tenancy.errors import NotFound
from tenancy.models import Project
from tenancy.sql import PROJECT_BOTH_WAYS

# A list of values of one of these picks out a few rows, through an index of its own.
_KEYS = {"id", "item_id", "external_id", "trace_id", "score_id"}


class ScopedProject(Value):
    """The project's id, which a query that lists its rows gives as `sql.PROJECT_BOTH_WAYS`.

    Other queries give it plainly, since a small project must not be taken for its large neighbour.
    """

    def __init__(self, pk: int) -> None:
        super().__init__(pk, BigIntegerField())

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[int, ...]]:
        listed = any(map(_lists_keys, compiler.query.where.children))
        return (PROJECT_BOTH_WAYS % {"project": "%s"}, (self.value,) * 2) if listed else ("%s", (self.value,))


def _lists_keys(condition: object) -> bool:
    if not (isinstance(condition, In) and condition.rhs_is_direct_value()):
        return False
    return hasattr(condition.lhs, "target") and condition.lhs.target.attname in _KEYS


def project_scope(project: Project) -> AbstractContextManager[None]:
    return scope(organisation=project.organisation_id, project=ScopedProject(project.pk))


@contextmanager
def unsafe_open_project(**lookup: object) -> Iterator[Project]:
    """Enter a project with no check of who is asking: for tasks and the operator's commands."""
    with scopes_disabled():
        project = Project.objects.select_related("organisation").filter(**lookup).first()
    if project is None:
        raise NotFound("There is no such project. Create it with load_project, or check --org and --project.")
    with project_scope(project):
        yield project
