from django.apps import AppConfig


class JudgingConfig(AppConfig):
    name = "judging"

    def ready(self) -> None:
        from annotation import extensions
        from jobs.runner import every, register_job
        from judging import signals, versions
        from judging.engine import permits
        from judging.runs import arrivals, start
        from judging.settings import JudgeSettings
        from judging.workbench import wiring
        from tenancy.navigation import Entry, Group, entries
        from tenancy.roles import Permission
        from tenancy.secret_store import copy_holders
        from tenancy.sections import sections

        sections.append(JudgeSettings)
        copy_holders["the model key"] = arrivals.follow_secret
        extensions.items_changed.append(arrivals.on_items_changed)
        extensions.items_changed.append(signals.on_items_changed)
        extensions.items_deleted.append(versions.forget_examples)
        extensions.first_steps.append(
            extensions.FirstStep(
                40,
                "Connect a judge",
                "Choose the model that will answer the same questions as your reviewers.",
                "Connect a model",
                "judge-connection",
                lambda project: bool(JudgeSettings.of(project).model or versions.current_versions(project)),
            )
        )
        register_job(start.KIND, "Judging", start.step, calls_out=True)
        register_job(arrivals.KIND, "Judging new items", arrivals.step, calls_out=True)
        register_job(signals.KIND, "Updating the judge's signals", signals.step)
        every(2, arrivals.start_waiting)
        every(10, permits.close_lapsed)
        entries.append(Entry(Group.JUDGE, 22, "Runs", "play_circle", "judge-runs"))
        entries.append(Entry(Group.JUDGE, 90, "Model", "smart_toy", "judge-connection", Permission.MANAGE))
        wiring.register()
