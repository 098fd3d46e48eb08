from annotation import extensions
from calibration.handoff import asking, machine_labels, notices, tending, views
from calibration.handoff.settings import HandoffSettings
from jobs.runner import register_job
from judging import extensions as judging
from tenancy.navigation import Entry, Group, entries
from tenancy.secret_store import copy_holders
from tenancy.sections import sections


def register() -> None:
    sections.append(HandoffSettings)
    copy_holders["the hand-off's webhook"] = notices.replace_webhook
    register_job(tending.KIND, "Updating the hand-off", tending.step)
    register_job(asking.KIND, "Asking the judges", asking.step, calls_out=True)
    register_job(notices.KIND, "Telling the managers", notices.step, calls_out=True)
    extensions.items_changed.append(tending.items_changed)
    judging.predictions_stored.append(tending.predictions_stored)
    judging.current_changed.append(tending.current_changed)
    extensions.item_filters.append(machine_labels.FILTER)
    extensions.item_marks.append(machine_labels.marks)
    extensions.item_panels.append(machine_labels.item_panel)
    extensions.overview_panels.append(extensions.Panel(30, views.overview_panel))
    entries.append(Entry(Group.JUDGE, 45, "Hand-off", "verified", "handoff"))
