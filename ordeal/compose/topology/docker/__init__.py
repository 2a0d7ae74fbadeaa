"""The stack as Docker Compose: its CLI reads the files and creates, and the SDK does the rest."""
