"""Performing steps on a stack, and recording what came of them."""
