"""A simulated project that gives every page something to show."""
