from django.apps import AppConfig


class AnnotationConfig(AppConfig):
    name = "annotation"

    def ready(self) -> None:
        from annotation import digests, extensions, filters, leases, rescoring
        from annotation.manage.registration import join_in
        from annotation.settings import TaskSettings
        from jobs.runner import every, register_job
        from tenancy.sections import sections
        from tenancy.teams.membership import reviewing_ended

        sections.append(TaskSettings)
        extensions.item_filters.extend(filters.FILTERS)
        register_job(rescoring.KIND, "Re-scoring items", rescoring.step)
        reviewing_ended.append(leases.release_leases)
        register_job(digests.KIND, "Indexing items for search", digests.step)
        every(60, digests.digest_large_projects)
        every(30, leases.release_expired)
        join_in()
