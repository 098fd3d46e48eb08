from django.urls import path

from jobs import views

pages = [path("jobs/<int:job>/", views.progress, name="job-progress")]

api = [
    path("jobs/", views.JobList.as_view(), name="api-jobs"),
    path("jobs/<int:job>/", views.JobDetail.as_view(), name="api-job"),
    path("jobs/<int:job>/cancel/", views.JobCancel.as_view(), name="api-job-cancel"),
    path("jobs/<int:job>/resume/", views.JobResume.as_view(), name="api-job-resume"),
]
