"""Puts the managers' pages in the sidebar and on the overview, and their background work on the runner."""

from annotation import extensions
from annotation.extensions import FirstStep, Panel
from annotation.manage import actions, lifecycle, overview
from annotation.models import Item
from annotation.settings import TaskSettings
from jobs.runner import every, register_job
from tenancy.navigation import Entry, Group, entries
from tenancy.roles import Permission

LABELS_TO_START = 20


def _has_labels(project: object) -> bool:
    labelled = Item.objects.filter(labelled__gt=0)[:LABELS_TO_START].count()
    return labelled == LABELS_TO_START or (labelled > 0 and not Item.objects.filter(labelled=0).exists())


def join_in() -> None:
    register_job(actions.DELETION, "Deleting items", actions.deletion_step)
    register_job(actions.RETENTION, "Deleting items past the retention period", actions.retention_step)
    register_job(lifecycle.DELETION, "Deleting the project", lifecycle.deletion_step)
    every(3600, actions.enforce_retention)
    extensions.overview_panels.extend([Panel(0, overview.checklist_panel), Panel(1, overview.summary_panel)])
    extensions.first_steps.append(
        FirstStep(
            10,
            "Say what to ask",
            "The questions that people and the judge answer about each trace.",
            "Edit questions",
            "project-schemes",
            lambda project: bool(TaskSettings.of(project).annotation_schemes),
        )
    )
    extensions.first_steps.append(
        FirstStep(
            30,
            f"Label {LABELS_TO_START} traces",
            "Worst first, a key press each. The judge is measured against these.",
            "Review",
            "annotate",
            _has_labels,
        )
    )
    entries.extend(
        [
            Entry(Group.TOP, 0, "Overview", "dashboard", "overview"),
            Entry(Group.REVIEW, 0, "Start reviewing", "rate_review", "annotate", Permission.REVIEW),
            Entry(Group.REVIEW, 20, "Items", "list", "items"),
            Entry(Group.REVIEW, 30, "Adjudication", "gavel", "adjudication"),
            Entry(Group.REVIEW, 40, "Annotators", "groups", "annotators"),
            Entry(Group.SETTINGS, 0, "Project", "settings", "project-settings", Permission.MANAGE),
            Entry(Group.SETTINGS, 10, "Questions", "checklist", "project-schemes", Permission.MANAGE),
        ]
    )
