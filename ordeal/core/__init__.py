"""What every engine shares: errors, events, files, hashing and validation."""
