"""Data files: what their columns mean, and bringing them in by command or by upload."""
