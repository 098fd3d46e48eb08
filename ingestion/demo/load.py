"""Loads the demo through the same imports that real data takes."""

from collections.abc import Callable
from importlib.resources import files
from random import Random

from django.db import transaction
from django.utils import timezone
from django_scopes import scope

from annotation.models import Item
from ingestion.demo.closed_loop import add_closed_loop
from ingestion.demo.judges import add_verdicts
from ingestion.demo.people import add_labels
from ingestion.demo.study import add_study
from ingestion.demo.traffic import Demo, simulate_traffic
from ingestion.door import ingest
from ingestion.projects.apply import apply_project_text
from tenancy.models import Project
from tenancy.projects import ensure_organisation, ensure_project
from tenancy.scopes import project_scope

SEED = "support agent"


def add_items(demo: Demo) -> None:
    demo.check(ingest(demo.project, demo.rows(case.data for case in demo.cases.values())))
    items = list(Item.objects.only("external_id"))
    for item in items:
        item.arrived_at = demo.cases[item.external_id].arrived_at
    Item.objects.bulk_update(items, ["arrived_at"])


# In order. Each has random numbers of its own, so a new step leaves the others' data as it was.
STEPS: list[Callable[[Demo], None]] = [
    add_items,
    add_labels,
    add_verdicts,
    add_study,
    add_closed_loop,
]


@transaction.atomic
def load_demo(org: str, slug: str) -> tuple[Project, bool]:
    """The project, and whether it was made now. One that exists is left as it is."""
    organisation = ensure_organisation(org, org.capitalize())
    with scope(organisation=organisation.pk):
        if existing := Project.objects.filter(slug=slug).first():
            return existing, False
    project, now = ensure_project(organisation, slug), timezone.now()
    cases = {case.id: case for case in simulate_traffic(Random(SEED), now)}
    with project_scope(project):
        # Every installation's demo then has the same audit sample.
        project.salt = SEED
        project.save(update_fields=["salt"])
        apply_project_text(project, (files(__package__) / "project.yaml").read_text("utf-8"), actor=None)
        for step in STEPS:
            step(Demo(project, cases, now, Random(f"{SEED} {step.__name__}")))
    return project, True
