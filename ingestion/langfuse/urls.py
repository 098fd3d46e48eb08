from django.urls import path

from ingestion.langfuse import api as calls
from ingestion.langfuse import pages as views

urlpatterns = [path("admin/api/trace_writeback", calls.Writeback.as_view())]

pages = [
    path("langfuse/", views.source_list, name="langfuse"),
    path("langfuse/add/", views.source_form, name="langfuse-add"),
    path("langfuse/<int:source>/", views.source_form, name="langfuse-source"),
    path("langfuse/<int:source>/action/", views.source_action, name="langfuse-action"),
    path("langfuse/<int:source>/scores/", views.score_mapping, name="langfuse-scores"),
]

api = [
    path("sources/", calls.SourceList.as_view(), name="api-sources"),
    path("sources/test/", calls.SourceTrial.as_view(), name="api-sources-test"),
    path("sources/<int:source>/", calls.SourceDetail.as_view(), name="api-source"),
    path("sources/<int:source>/test/", calls.SourceTest.as_view(), name="api-source-test"),
    path("sources/<int:source>/poll/", calls.SourcePoll.as_view(), name="api-source-poll"),
    path("sources/<int:source>/backfill/", calls.SourceBackfill.as_view(), name="api-source-backfill"),
    path("writeback/", calls.Writeback.as_view(), name="api-writeback"),
    path("writeback/retry/", calls.WritebackRetry.as_view(), name="api-writeback-retry"),
]
