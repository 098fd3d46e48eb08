from django.urls import path

from annotation.review import api as calls
from annotation.review import home, page

_PROJECT = "p/<slug:org>/<slug:project>/"

urlpatterns = [
    path("", home.home, name="home"),
    path("annotate", page.annotate),
    path("annotate/", page.annotate),
    path(f"{_PROJECT}annotate", page.annotate, name="annotate"),
    path(f"{_PROJECT}annotate/raw", page.raw_item, name="annotate-raw"),
    path(f"{_PROJECT}history", home.history, name="my-history"),
]

api = [
    path("assignments/<int:assignment>/skip/", calls.Skip.as_view(), name="api-skip"),
    path("assignments/<int:assignment>/renew/", calls.Renew.as_view(), name="api-renew"),
    path("my/flags/", calls.OwnFlags.as_view(), name="api-my-flags"),
    path("my/labels/", calls.OwnLabels.as_view(), name="api-my-labels"),
    path("my/skips/", calls.OwnSkips.as_view(), name="api-my-skips"),
    path("my/progress/", calls.OwnProgress.as_view(), name="api-my-progress"),
    path("my/task/", calls.OwnTask.as_view(), name="api-my-task"),
]
