from django.apps import AppConfig


class JudgingConfig(AppConfig):
    name = "judging"

    def ready(self) -> None:
        from annotation import extensions
        from jobs.runner import every, register_job
        from judging import signals
        from judging.runs import arrivals, start
        from judging.settings import JudgeSettings
        from judging.workbench import wiring
        from tenancy.navigation import Entry, Group, entries
        from tenancy.roles import Permission
        from tenancy.sections import sections

        sections.append(JudgeSettings)
        extensions.items_changed.append(arrivals.on_items_changed)
        register_job(start.KIND, "Judging", start.step)
        register_job(arrivals.KIND, "Judging new items", arrivals.step)
        register_job(signals.KIND, "Updating the judge's signals", signals.step)
        every(2, arrivals.start_waiting)
        entries.append(Entry(Group.JUDGE, 22, "Runs", "play_circle", "judge-runs"))
        entries.append(Entry(Group.JUDGE, 90, "Model", "cable", "judge-connection", Permission.MANAGE))
        wiring.register()
