"""Runs: which items a version judges, and the pages and calls that start them."""
