"""Settings, URLs, Celery, the embedded servers and `up`."""
