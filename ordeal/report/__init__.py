"""Neutral documents, and one renderer for each format."""
