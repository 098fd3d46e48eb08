"""Spans of any origin, assembled into one readable trace."""
