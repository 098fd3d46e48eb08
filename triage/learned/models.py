from django.db import models

from tenancy.models import Project, ProjectOwned


class LearnedRanking(ProjectOwned):
    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    # A stats.ranking.Ranker.
    ranker = models.JSONField()
    # Labelled items when it was fitted, and how many of them it learnt from: 0 until there are enough.
    labelled = models.IntegerField(default=0)
    trained_on = models.IntegerField(default=0)
    # A stats.figure.Figure.
    lift = models.JSONField(null=True)
    fitted_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"Ranking learnt from {self.trained_on} labels"
