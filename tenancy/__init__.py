"""Organisations, their projects and members, and who may do what."""
