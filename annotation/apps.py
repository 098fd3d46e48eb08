from django.apps import AppConfig


class AnnotationConfig(AppConfig):
    name = "annotation"

    def ready(self) -> None:
        from annotation import extensions, filters, leases, rescoring
        from annotation.settings import TaskSettings
        from jobs.runner import every, register_job
        from tenancy.navigation import Entry, Group, entries
        from tenancy.sections import sections

        sections.append(TaskSettings)
        extensions.item_filters.extend(filters.FILTERS)
        register_job(rescoring.KIND, "Re-scoring items", rescoring.step)
        every(30, leases.release_expired)
        entries.append(Entry(Group.TOP, 0, "Overview", "dashboard", "overview"))
