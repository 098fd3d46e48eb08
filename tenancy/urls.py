from django.urls import path

from tenancy.teams import api as calls
from tenancy.teams import views

urlpatterns = [path("invitation/<str:token>/", views.invitation, name="invitation")]

pages = [
    path("people/", views.people, name="people"),
    path("keys/", views.keys, name="keys"),
]

api = [
    path("members/", calls.Members.as_view(), name="api-members"),
    path("members/<int:member>/", calls.MemberRole.as_view(), name="api-member"),
    path("invitations/", calls.Invitations.as_view(), name="api-invitations"),
    path("invitations/<int:invitation>/", calls.InvitationDetail.as_view(), name="api-invitation"),
    path("keys/", calls.Keys.as_view(), name="api-keys"),
    path("keys/<int:key>/", calls.KeyDetail.as_view(), name="api-key"),
    path("activity/", calls.ActivityList.as_view(), name="api-activity"),
]
