from django.urls import path

from calibration.studies import api as rest
from calibration.studies import potato, views

urlpatterns = [
    path("judge_calibration/admin", views.wizard),
    path("judge_calibration/run", potato.Run.as_view()),
    path("judge_calibration/progress", potato.Progress.as_view()),
    path("judge_calibration/status", potato.StudyStatus.as_view()),
    path("judge_calibration/results", potato.Results.as_view()),
    path("judge_calibration/report", potato.Report.as_view()),
]

pages = [
    path("studies/", views.studies, name="studies"),
    path("studies/new/", views.wizard, name="study-new"),
    path("studies/<int:study>/", views.study_page, name="study"),
    path("studies/<int:study>/files/<str:name>", views.study_file, name="study-file"),
]

api = [
    path("studies/", rest.Studies.as_view(), name="api-studies"),
    path("studies/<int:study>/", rest.OneStudy.as_view(), name="api-study"),
    path("studies/<int:study>/cost/", rest.Cost.as_view(), name="api-study-cost"),
    path("studies/<int:study>/start/", rest.Start.as_view(), name="api-study-start"),
    path("studies/<int:study>/step-aside/", rest.StepAside.as_view(), name="api-study-step-aside"),
    path("studies/<int:study>/results/", rest.Results.as_view(), name="api-study-results"),
    path("studies/<int:study>/report/", rest.Report.as_view(), name="api-study-report"),
    path("studies/<int:study>/reopen/", rest.Reopen.as_view(), name="api-study-reopen"),
    path("studies/<int:study>/files/<str:name>", rest.File.as_view(), name="api-study-file"),
    path("studies/<int:study>/judge/", rest.Judge.as_view(), name="api-study-judge"),
]
