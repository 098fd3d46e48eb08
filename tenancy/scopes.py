"""Opening the scope outside which tenant models refuse to be queried."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django_scopes import scope, scopes_disabled

from tenancy.errors import NotFound
from tenancy.models import Project


def project_scope(project: Project) -> AbstractContextManager[None]:
    return scope(organisation=project.organisation_id, project=project.pk)


@contextmanager
def unsafe_open_project(**lookup: object) -> Iterator[Project]:
    """Enter a project with no check of who is asking: for tasks and the operator's commands."""
    with scopes_disabled():
        project = Project.objects.select_related("organisation").filter(**lookup).first()
    if project is None:
        raise NotFound("There is no such project. Create it with load_project, or check --org and --project.")
    with project_scope(project):
        yield project
