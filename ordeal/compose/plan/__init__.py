"""Choosing steps: one file for each tactic, and the planner that orders them."""
