from django.apps import AppConfig


class TenancyConfig(AppConfig):
    name = "tenancy"
    verbose_name = "Assay"

    def ready(self) -> None:
        from allauth.account.signals import user_signed_up

        from tenancy.navigation import Entry, Group, entries
        from tenancy.roles import Permission
        from tenancy.teams.invitations import accept_on_sign_up

        user_signed_up.connect(accept_on_sign_up)
        manage = Permission.MANAGE
        entries += [
            Entry(Group.SETTINGS, 20, "People", "group_add", "people", manage),
            Entry(Group.SETTINGS, 30, "API keys", "key", "keys", manage),
            Entry(Group.SETTINGS, 40, "Secrets", "lock", "admin:tenancy_secret_changelist", manage, True),
            Entry(Group.SETTINGS, 50, "Activity", "history", "admin:tenancy_activity_changelist", manage),
        ]
