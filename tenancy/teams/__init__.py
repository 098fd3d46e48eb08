"""Who belongs to an organisation, in what role, and with which keys."""
