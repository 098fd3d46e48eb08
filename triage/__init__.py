"""What people see first: rules, priority, the audit sample and learned ranking."""
