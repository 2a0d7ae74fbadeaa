"""Holding runs to their limits, and setting a drill against an incident."""
