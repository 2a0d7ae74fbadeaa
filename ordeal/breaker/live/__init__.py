"""The same outage, in front of a running service."""
