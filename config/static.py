from functools import cache

from django.contrib.staticfiles.storage import StaticFilesStorage


class Storage(StaticFilesStorage):
    """Remembers each file's URL, since every page asks for a dozen."""

    @cache  # noqa: B019  There is one storage, and it lives as long as the process.
    def url(self, name: str | None) -> str:
        return super().url(name)
