from annotation.extensions import ItemFilter
from annotation.settings import TaskSettings
from tenancy.models import Project
from triage.settings import TriageSettings


def _choices(project: Project) -> list[tuple[str, str]]:
    triage = TriageSettings.of(project).triage
    return list({rule.title: rule.title for rule in triage.rules_in_force}.items()) if triage.enabled else []


def _reads_a_model(project: Project, title: str) -> bool:
    return title in TriageSettings.of(project).triage.telling(TaskSettings.of(project))


BY_RULE = ItemFilter(
    "rule", "Rule", lambda access, items, title: items.filter(rule=title), _choices, _reads_a_model
)
