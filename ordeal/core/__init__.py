"""What every engine shares: errors, events, files and their formats, secrets, and validation."""
