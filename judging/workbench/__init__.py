"""Changing a rubric, comparing versions, and improving them automatically."""
