"""Cutting a failing trace down to the steps that matter."""
