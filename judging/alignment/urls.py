from django.urls import path

from judging.alignment import api as rest
from judging.alignment import views

urlpatterns = [path("admin/judge-alignment", views.alignment)]

pages = [
    path("alignment/", views.alignment, name="alignment"),
    path("alignment/<slug:version>/items/", views.items, name="alignment-items"),
    path("alignment/<slug:version>/items/<int:item>/", views.pair, name="alignment-pair"),
]

api = [
    path("alignment/", rest.Alignment.as_view(), name="api-alignment"),
    path("versions/<slug:version>/items/", rest.VersionItems.as_view(), name="api-version-items"),
]
