"""Failures that happen outside a view, or that no view expected, in the one shape of an error."""

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from tenancy.errors import Refused
from tenancy.responses import as_refusal, error_json, wants_html


class ServerError(Refused):
    status = 500
    code = "server_error"


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return error_json(
            Refused("Assay is not set up for this host name. Its operator should set ASSAY_URL.")
        )
    return error_json(as_refusal(exception) or Refused("The request is malformed, or has too many fields."))


def server_error(request: HttpRequest) -> HttpResponse:
    refusal = ServerError("Something went wrong in Assay. The server's log has the details.")
    if not wants_html(request):
        return error_json(refusal)
    # Without the request, so that the page needs neither the session nor the database.
    return render(None, "tenancy/error.html", {"refusal": refusal}, status=refusal.status)
