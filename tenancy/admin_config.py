from importlib import import_module

from django.contrib.admin.apps import SimpleAdminConfig


class ManagerSiteConfig(SimpleAdminConfig):
    """Nothing is discovered: other libraries' admin classes know nothing of organisations."""

    default_site = "tenancy.site.ManagerSite"

    def ready(self) -> None:
        super().ready()
        import_module("tenancy.admin")
