from django.urls import path

from triage.learned import views

pages = [path("learned-queue/", views.learned_queue_page, name="learned-queue")]
api = [path("learned-queue/", views.LearnedQueueCall.as_view(), name="api-learned-queue")]
