from annotation import extensions
from calibration.estimates import snapshots, views
from jobs.runner import register_job
from judging.alignment.extensions import production_figures
from tenancy.navigation import Entry, Group, entries


def register() -> None:
    register_job(snapshots.KIND, "Working out the production figures", snapshots.step)
    extensions.overview_panels.append(extensions.Panel(10, views.overview_panel))
    production_figures.append(views.production_agreement)
    entries.append(Entry(Group.TOP, 10, "Production figures", "monitoring", "estimates"))
