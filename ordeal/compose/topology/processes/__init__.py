"""The stack as local processes, which needs nothing installed."""
