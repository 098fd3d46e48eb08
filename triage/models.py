from triage.learned.models import LearnedRanking
from triage.revisits.models import Revisit

__all__ = ["LearnedRanking", "Revisit"]
