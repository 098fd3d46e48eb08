from django.urls import path, re_path

from ingestion.push import pages as views
from ingestion.push.api import Otlp, Status, Webhook

# Senders do not follow redirects, so a slash at the end is taken as it comes.
urlpatterns = [
    re_path(r"^api/traces/webhook/?$", Webhook.as_view(), name="webhook"),
    re_path(r"^api/traces/langsmith/?$", Webhook.as_view(form="langsmith"), name="webhook-langsmith"),
    re_path(r"^api/traces/otel/?$", Otlp.as_view(), name="webhook-otel"),
    re_path(r"^(?:api/traces/otel/)?v1/traces/?$", Otlp.as_view(lists_traces=False), name="otlp"),
    path("api/traces/status", Status.as_view(), name="push-status"),
]

pages = [
    path("connect/", views.connect, name="connect"),
    path("connect/arrivals/", views.arrivals, name="connect-arrivals"),
]

api = [
    path("traces/", Webhook.as_view(), name="api-traces"),
    path("traces/otlp/", Otlp.as_view(), name="api-traces-otlp"),
    path("traces/status/", Status.as_view(), name="api-traces-status"),
]
