from django.contrib.admin.apps import AdminConfig


class ManagerSiteConfig(AdminConfig):
    default_site = "tenancy.site.ManagerSite"
