"""Providers, prompt versions, runs, verdicts and the alignment report."""
