"""Letting a judge settle the items on which its error is certified to be low."""
