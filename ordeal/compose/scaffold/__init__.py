"""Drafting `ordeal.toml` from a Compose file. Nothing is started, and no request is sent."""

from .draft import InitResult, init

__all__ = ["InitResult", "init"]
