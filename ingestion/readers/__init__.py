"""Streams the rows of a data file. One module per format."""
