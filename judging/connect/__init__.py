"""Connecting a model: the form, its Test, and their REST twins."""
