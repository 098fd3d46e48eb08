from django.urls import path

from annotation import api as calls
from annotation.manage import urls as manage
from annotation.review import urls as review

urlpatterns = review.urlpatterns

pages = manage.pages

api = [
    path("queue/next/", calls.QueueNext.as_view(), name="api-queue-next"),
    path("assignments/<int:assignment>/submit/", calls.Submit.as_view(), name="api-submit"),
    *review.api,
    *manage.api,
]
