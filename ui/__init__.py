"""Formats, charts and template tags that every page shares."""
