from django.apps import AppConfig


class TriageConfig(AppConfig):
    name = "triage"

    def ready(self) -> None:
        from annotation import extensions
        from tenancy.sections import sections
        from triage.audit.lane import LANES
        from triage.ranking import ranking_of
        from triage.settings import TriageSettings

        sections.append(TriageSettings)
        extensions.rankings.append(ranking_of)
        extensions.lanes.extend(LANES)
