"""The managers' pages about items, labels and people."""
