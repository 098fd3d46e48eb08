"""What annotators and judges are shown of an item. Both are rendered from one view, so they see the same."""

from annotation.display.page import render_view
from annotation.display.settings import DisplaySettings, InstanceDisplay
from annotation.display.text import Transcript, display_alike, view_as_text
from annotation.display.view import View, build_view, displayed_data, title_of

__all__ = [
    "DisplaySettings",
    "InstanceDisplay",
    "Transcript",
    "View",
    "build_view",
    "display_alike",
    "displayed_data",
    "render_view",
    "title_of",
    "view_as_text",
]
