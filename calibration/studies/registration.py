"""Where studies join the rest of Assay."""

from annotation import extensions
from annotation.extensions import ItemFilter, QueueLane
from annotation.models import Lane
from calibration.studies import browsing, lane, phases, steps
from calibration.studies.settings import CalibrationSettings
from jobs.runner import every, register_job
from tenancy import navigation
from tenancy.sections import sections

# The sample is served first: a study ends, and the audit then catches up.
LANE_ORDER = 0


def register() -> None:
    sections.append(CalibrationSettings)
    register_job(phases.GENERATE, "Models answering for a study", steps.generate, calls_out=True)
    register_job(phases.COUNT_RATERS, "Looking for blind labels", steps.recount)
    register_job(phases.BUILD_REPORT, "Building a study's report", steps.report)
    every(60, phases.report_labelled_studies)
    extensions.lanes.append(QueueLane(Lane.STUDY, LANE_ORDER, lane.pick, left=lane.left, needs=lane.needs))
    extensions.blind_reasons.append(lane.blind_reason)
    extensions.items_changed.append(lane.follow_items)
    extensions.item_panels.append(browsing.item_panel)
    extensions.item_filters.append(ItemFilter("study", "In a study's sample", browsing.in_sample))
    extensions.item_filters.append(
        ItemFilter("study_cell", "In a cell of a study's matrix", browsing.in_cell, reveals_verdict=True)
    )
    navigation.entries.append(navigation.Entry(navigation.Group.JUDGE, 35, "Studies", "science", "studies"))
