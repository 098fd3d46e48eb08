"""Tries each stated limit just past its edge, and the main ones just under it, with memory capped."""
