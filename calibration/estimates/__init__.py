"""Production figures: what the audit says of all traffic."""
