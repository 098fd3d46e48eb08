from django.http import HttpRequest, HttpResponse

from annotation import extensions
from tenancy.access import Access
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view


@project_view(Permission.READ)
def overview(request: HttpRequest, access: Access) -> HttpResponse:
    panels = (panel.render(access) for panel in sorted(extensions.overview_panels, key=lambda p: p.order))
    return manager_page(
        request, "manage/overview.html", {"panels": list(filter(None, panels))}, title="Overview"
    )
