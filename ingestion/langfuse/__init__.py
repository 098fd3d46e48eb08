"""Langfuse: polling its traces and scores, and writing ours back."""
