"""The smallest change that protects production, and the drills that a gate lacks."""
