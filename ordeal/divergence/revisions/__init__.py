"""Comparing two Git revisions, each in a checkout and a process of its own."""
