"""Project files in Potato's format, and the data and labels that lie beside them."""
