"""Metrics, intervals, tests and thresholds: pure functions on arrays."""
