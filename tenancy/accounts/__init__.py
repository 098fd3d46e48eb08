"""Logging in and signing up, on django-allauth."""
