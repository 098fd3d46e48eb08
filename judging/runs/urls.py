from django.urls import path

from judging.connect import api as connect_api
from judging.connect.views import connection
from judging.runs import api as runs_api
from judging.runs import views

urlpatterns = [
    path("admin/api/judge-alignment/run", runs_api.AlignmentRun.as_view(), name="potato-judge-run"),
    path("admin/api/ai-cost", runs_api.AiCost.as_view(), name="potato-ai-cost"),
]

pages = [
    path("judge/model/", connection, name="judge-connection"),
    path("judge/runs/", views.runs, name="judge-runs"),
    path("judge/runs/estimate/", views.estimate, name="judge-estimate"),
    path("judge/runs/<int:job>/", views.progress, name="judge-run"),
]

api = [
    path("judge/model/", connect_api.JudgeModel.as_view(), name="api-judge-model"),
    path("judge/model/key/", connect_api.JudgeModelKey.as_view(), name="api-judge-model-key"),
    path("judge/model/test/", connect_api.JudgeModelTest.as_view(), name="api-judge-model-test"),
    path("judge/runs/", runs_api.Runs.as_view(), name="api-judge-runs"),
    path("judge/runs/estimate/", runs_api.RunEstimate.as_view(), name="api-judge-estimate"),
    path("judge/runs/<int:job>/", runs_api.Run.as_view(), name="api-judge-run"),
    path("judge/budget/", runs_api.JudgeBudget.as_view(), name="api-judge-budget"),
    path("judge/arrivals/", runs_api.JudgeArrivals.as_view(), name="api-judge-arrivals"),
]
