from django.urls import path

from triage import editor, queue_page
from triage.learned import urls as learned

urlpatterns = [path("admin/triage-queue", queue_page.triage_queue)]

pages = [
    path("triage/", queue_page.triage_queue, name="triage-queue"),
    path("triage/rules/", editor.edit_rules, name="triage-rules"),
    *learned.pages,
]

api = [
    path("queue/", queue_page.QueueList.as_view(), name="api-queue"),
    path("triage/", editor.Rules.as_view(), name="api-triage"),
    path("triage/preview/", editor.PreviewRules.as_view(), name="api-triage-preview"),
    *learned.api,
]
