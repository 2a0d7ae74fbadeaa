"""The HTTP client and the link proxy."""
