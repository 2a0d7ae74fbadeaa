"""Judging a history. Nothing here does I/O."""
