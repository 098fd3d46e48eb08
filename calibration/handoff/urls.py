from django.urls import path

from calibration.handoff import api as calls
from calibration.handoff import views

pages = [path("handoff/", views.handoff_page, name="handoff")]

api = [
    path("handoff/", calls.Settings.as_view(), name="api-handoff"),
    path("handoff/start/", calls.Start.as_view(), name="api-handoff-start"),
    path("handoff/stop/", calls.Stop.as_view(), name="api-handoff-stop"),
]
