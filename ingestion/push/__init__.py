"""Traces that are sent to us: the webhook, LangSmith and OTLP."""
