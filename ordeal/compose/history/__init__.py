"""What was planned, what happened, and how that is stored."""
