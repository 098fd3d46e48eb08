from django.apps import AppConfig


class TriageConfig(AppConfig):
    name = "triage"

    def ready(self) -> None:
        from annotation import extensions
        from tenancy.navigation import Entry, Group, entries
        from tenancy.sections import sections
        from triage.audit.lane import LANES
        from triage.filters import BY_RULE
        from triage.learned import registration as learned
        from triage.ranking import ranking_of
        from triage.settings import TriageSettings

        sections.append(TriageSettings)
        extensions.rankings.append(ranking_of)
        extensions.item_filters.append(BY_RULE)
        entries.append(Entry(Group.REVIEW, 10, "Triage queue", "low_priority", "triage-queue"))
        extensions.lanes.extend(LANES)
        learned.register()
