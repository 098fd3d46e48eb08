from django.http import HttpResponse
from django.test.client import ClientHandler

from ingestion.push.express import Express


class WebProcess:
    """A test client's handler that has the webhook's short way in front of Django, as a web process does."""

    def __init__(self):
        django = ClientHandler(enforce_csrf_checks=True)
        self.application = Express(lambda environ, _: django(environ))

    def __call__(self, environ):
        headers = {}
        response = self.application(environ, lambda status, sent: headers.update(sent))
        if headers:
            response = HttpResponse(b"".join(response), headers=headers)
            response.wsgi_request = None
        return response
