"""Results out: items with their labels, gold and verdicts, streamed."""
