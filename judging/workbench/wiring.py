"""Joins the report and the workbench to the rest of Assay."""

from annotation import extensions as annotation_extensions
from jobs.runner import every, register_job
from judging import extensions as judging_extensions
from judging.alignment import counting, inline, panels
from judging.workbench import examples, proposals
from tenancy.navigation import Entry, Group, entries


def register() -> None:
    annotation_extensions.inline_verdicts.append(inline.inline_verdicts)
    annotation_extensions.item_filters.extend(panels.FILTERS)
    annotation_extensions.item_panels.append(panels.item_panel)
    annotation_extensions.overview_panels.append(annotation_extensions.Panel(20, panels.overview_panel))
    annotation_extensions.first_steps.append(
        annotation_extensions.FirstStep(
            50,
            "Get your first kappa",
            "Run a rubric on the labelled items to see how far the judge agrees with people.",
            "Open the workbench",
            "workbench",
            panels.has_kappa,
        )
    )
    judging_extensions.example_pickers.append(examples.labelled_examples)
    register_job(counting.RECOUNT, "Recounting judge alignment", counting.recount_step)
    every(10, counting.count_growing_versions)
    register_job(proposals.SUGGEST, "Writing a rubric", proposals.suggest_step, calls_out=True)
    entries.append(Entry(Group.JUDGE, 10, "Alignment", "balance", "alignment"))
    entries.append(Entry(Group.JUDGE, 20, "Workbench", "edit_note", "workbench"))
