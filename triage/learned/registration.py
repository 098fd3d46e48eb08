from annotation import extensions
from jobs.runner import every, register_job
from tenancy.navigation import Entry, Group, entries
from tenancy.sections import sections
from triage.learned import learning
from triage.learned.settings import LearnedQueueSettings
from triage.revisits.lists import wake_listed_jobs


def register() -> None:
    sections.append(LearnedQueueSettings)
    extensions.items_changed.append(learning.items_changed)
    register_job(learning.KIND, "Ranking the queue", learning.step)
    every(5, wake_listed_jobs)
    entries.append(Entry(Group.REVIEW, 15, "Learned queue", "model_training", "learned-queue"))
