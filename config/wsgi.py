import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
_django = get_wsgi_application()

from ingestion.push.express import Express  # noqa: E402  It imports models, so Django must be set up.

application = Express(_django)
