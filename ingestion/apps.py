from django.apps import AppConfig


class IngestionConfig(AppConfig):
    name = "ingestion"

    def ready(self) -> None:
        from annotation.extensions import FirstStep, first_steps
        from annotation.models import Item
        from ingestion import live, storage
        from ingestion.imports import job, uploads
        from jobs.runner import every, register_job
        from tenancy.navigation import Entry, Group, entries
        from tenancy.roles import Permission

        live.register()
        register_job(job.KIND, "Importing a file", job.import_step)
        first_steps.append(
            FirstStep(
                20,
                "Bring in traces",
                "Upload a file, or use Connect for Langfuse, OpenTelemetry and webhooks.",
                "Import a file",
                "imports",
                lambda project: Item.objects.exists(),
            )
        )
        every(300, storage.measure_storage)
        every(3600, uploads.forget_old_files)
        entries += [
            Entry(Group.DATA, 10, "Import", "upload_file", "imports", Permission.MANAGE),
            Entry(Group.DATA, 40, "Export", "download", "export", Permission.MANAGE),
            Entry(Group.SETTINGS, 15, "Project file", "description", "project-file", Permission.MANAGE),
        ]
