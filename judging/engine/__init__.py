"""Calling models: within a budget, a share of the endpoint, and the cache."""
