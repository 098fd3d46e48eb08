"""What crosses the boundary: project files, data files, pushed and polled traces, exports."""
