"""Schemes, items, traces, the queue, labels and gold."""
