"""What a client can do, and what it is promised."""
