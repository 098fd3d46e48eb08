from django.urls import path

from calibration.estimates import api as calls
from calibration.estimates import views

pages = [path("estimates/", views.estimates_page, name="estimates")]

api = [
    path("estimates/", calls.Estimates.as_view(), name="api-estimates"),
    path("estimates/check/", calls.Check.as_view(), name="api-estimates-check"),
]
